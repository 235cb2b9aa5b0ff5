"""The client for a running Ollama: the ordinary one, translated at its edge."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import httpx

from whybench.engines.ollama.loaded import LoadedModels, find_runner, unload
from whybench.engines.ollama.stored import StoredModel
from whybench.engines.ollama.translation import SPELLING, THINKING, chat_request, openai_frame
from whybench.engines.server import ChatCall, Server, dig, estimate_tokens
from whybench.engines.spelling import Prompt, request_body
from whybench.settings import Settings
from whybench.units import listed

CHAT = "/api/chat"
FILLER = "~"  # the start of no real prompt


@dataclass
class OllamaServer(Server):
    stored: StoredModel = field(kw_only=True)
    # The arm's own. Ollama loads the model again for a request whose context or threads differ.
    options: dict[str, Any] = field(kw_only=True)
    was_loaded: bool = field(kw_only=True)  # before we came
    measured_pid: int | None = None

    @classmethod
    def open(cls, http: httpx.Client, model: str, settings: Settings) -> Self:
        stored = StoredModel.ask(http, model)
        # With no field to carry them, the probes report these as ignored.
        spelling = {**SPELLING, **({} if stored.lacks("thinking") else THINKING)}
        options = chat_request(request_body("", settings, spelling))["options"]
        was_loaded = LoadedModels.ask(http, model, stored).ours is not None
        return cls(http, model, spelling, stored=stored, options=options, was_loaded=was_loaded)

    @property
    def empties_cache(self) -> bool:
        return bool(self.stored.file_sha256)  # only its runners of GGUF files keep a single prompt

    def close(self) -> None:
        """Unload a model that we loaded, so that the next arm has the memory to itself."""
        if not self.was_loaded:
            unload(self.http, self.model, self.stored)

    def inspect(self, watch: Callable[[int | None], None]) -> None:
        """Read how the model was loaded, and have its own runner measured from now on."""
        loaded = LoadedModels.ask(self.http, self.model, self.stored)
        self.effective = loaded.effective(self.stored)
        runner = find_runner(self.pid, self.stored.file_sha256)
        if runner and runner != self.measured_pid:
            watch(runner)
        self.measured_pid = runner
        if loaded.others:
            counted = ", and count in the memory readings" if self.pid and not runner else ""
            self.warnings.append(
                f"Ollama has other models loaded: {listed(loaded.others)}. They take memory that "
                f"this one may need{counted}. To unload one: ollama stop {loaded.others[0]}"
            )

    def body(self, prompt: Prompt, settings: Settings) -> dict[str, Any]:
        if settings.thinking is False:  # one field carries both, and a level turns thinking on
            settings = settings.but(reasoning_effort=None)
        return super().body(prompt, settings)

    def render(self, body: dict[str, Any]) -> str | None:
        """Ask through a debugging field. An Ollama without it generates a token, and shows none."""
        if not self.renders:
            return None
        if self.stored.lacks("tools"):  # its template would not show them
            body = {key: value for key, value in body.items() if key != "tools"}
        request = chat_request(body) | {"_debug_render_only": True, "stream": False}
        answer = self.fetch(CHAT, request | {"options": self.options | {"num_predict": 1}}, 1)
        rendered = dig(answer, "_debug_info", "rendered_template")
        return rendered if isinstance(rendered, str) and rendered else None

    def tokenize(self, rendered: str | None) -> None:
        """Ollama has no route for this."""

    def count_tokens(self, body: dict[str, Any]) -> int:
        return estimate_tokens(body)

    def prepare(self, body: dict[str, Any]) -> ChatCall:
        request = chat_request(body, self.stored.stops)
        emptied = body.get("cache_prompt") is False and self._empty_cache(request)
        streamed = request.get("stream") is not False
        translate = partial(openai_frame, streamed=streamed, cache_was_empty=emptied)
        return ChatCall(CHAT, request, translate)

    def _empty_cache(self, request: dict[str, Any]) -> bool:
        """Ollama always reuses the start of the last prompt, so give it one that shares nothing."""
        if not self.empties_cache:
            return False
        # Ollama would load the model again for other options.
        same = {key: request[key] for key in ("model", "shift", "keep_alive") if key in request}
        options = request["options"] | {"num_predict": 1}
        filler = {"prompt": FILLER, "raw": True, "stream": False, "options": options}
        return dig(self.fetch("/api/generate", same | filler, 1), "done") is True
