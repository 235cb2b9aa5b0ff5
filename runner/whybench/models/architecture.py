"""Finds a model's architecture, as a GGUF names it, without the model's weights."""

from whybench.models import hub
from whybench.models.choice import WeightsChoice
from whybench.models.converter import converted_architecture
from whybench.models.gguf_header import architecture_in
from whybench.progress import Progress

START_BYTES = 1 << 16  # writers put the architecture first, long before the vocabulary


def gguf_architecture(choice: WeightsChoice, progress: Progress) -> str | None:
    """Return the architecture of a model on the hub, or None if that takes its weights to tell."""
    source = choice.source
    if choice.gguf is None:
        return converted_architecture(source, progress)
    start = hub.first_bytes(source.name, str(source.revision), choice.gguf.shards[0], START_BYTES)
    return architecture_in(start)
