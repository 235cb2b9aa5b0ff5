"""The models that Ollama holds in memory, and the process that runs ours."""

import time
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

import httpx
import psutil
from pydantic import JsonValue

from whybench.engines.ollama.stored import StoredModel
from whybench.engines.server import dig, query

UNLOAD_LIMIT_S = 30
POLL_S = 0.05


@dataclass(frozen=True)
class LoadedModels:
    ours: Any  # our model's entry at /api/ps, or None
    others: list[str]  # their names

    @classmethod
    def ask(cls, http: httpx.Client, name: str, stored: StoredModel) -> Self:
        """Models that share a file share a runner, which is listed under the first one's name."""
        listed = dig(query(http, "/api/ps"), "models")
        entries = {str(dig(e, "name")): e for e in listed} if isinstance(listed, list) else {}
        if name not in entries and (sha256 := stored.file_sha256):
            twins = (n for n in entries if StoredModel.ask(http, n).file_sha256 == sha256)
            name = next(twins, name)
        return cls(entries.pop(name, None), list(entries))

    def effective(self, stored: StoredModel) -> dict[str, JsonValue]:
        """Return the context and the offload. Of a partial offload, the layers are not told."""
        context, size, on_gpu = (dig(self.ours, k) for k in ("context_length", "size", "size_vram"))
        facts: dict[str, JsonValue] = {"context": context} if _is_count(context) else {}
        if not (_is_count(size) and type(on_gpu) is int):
            return facts
        if not on_gpu:
            return facts | {"device": "cpu", "gpu_layers": 0}
        info = dig(stored.shown, "model_info")
        blocks = dig(info, f"{dig(info, 'general.architecture')}.block_count")
        if on_gpu >= size and _is_count(blocks):
            facts |= dict.fromkeys(("gpu_layers", "layers"), blocks + 1)  # with the output layer
        return facts | {"device": "gpu" if on_gpu >= size else "cpu and gpu"}


def unload(http: httpx.Client, name: str, stored: StoredModel) -> None:
    """Free the model's memory, and wait until Ollama has done so."""
    if query(http, "/api/chat", {"model": name, "keep_alive": 0}) is None:
        return
    deadline = time.monotonic() + UNLOAD_LIMIT_S
    while LoadedModels.ask(http, name, stored).ours and time.monotonic() < deadline:
        time.sleep(POLL_S)


def find_runner(family: int | None, file_sha256: str | None) -> int | None:
    """Find the descendant of `family` that has this file on its command line."""
    if not (family and file_sha256):
        return None
    with suppress(psutil.Error):
        for process in psutil.Process(family).children(recursive=True):
            with suppress(psutil.Error):
                if any(word.endswith(file_sha256) for word in process.cmdline()):
                    return process.pid
    return None


def _is_count(value: object) -> bool:
    return type(value) is int and 0 < value < 2**63
