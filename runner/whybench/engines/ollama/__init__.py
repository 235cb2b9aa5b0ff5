"""Ollama through its own API. Its OpenAI route drops settings, and cuts long prompts in silence."""

from whybench.engines.ollama.client import OllamaServer
from whybench.engines.ollama.stored import StoredModel

__all__ = ["OllamaServer", "StoredModel"]
