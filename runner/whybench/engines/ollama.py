"""Ollama through its own API. Its OpenAI route drops settings, and cuts long prompts in silence."""

import json
import re
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Self

import httpx
from pydantic import JsonValue

from whybench.engines.client.connection import Client
from whybench.engines.client.dig import dig, dig_list, dig_size, dig_text
from whybench.engines.client.field_names import COMMON, Prompt, Spelling, request_body
from whybench.engines.client.server import ChatCall, Server, estimate_tokens, query
from whybench.engines.ollama_translation import chat_request, openai_frame
from whybench.records.settings import PENALTIES, Settings
from whybench.system.process_table import PSUTIL_ERRORS, family_of
from whybench.units import listed

# Ollama names each file after its SHA-256. A second FROM line is a vision projector.
FIRST_FILE = re.compile(r"^FROM (?:.*[/\\]sha256[-:]([0-9a-f]{64})$)?", re.MULTILINE)
ADAPTER = re.compile(r"^ADAPTER ", re.MULTILINE)
STOP = re.compile(r'^stop +(".*")$', re.MULTILINE)
CHAT = "/api/chat"
FILLER = "~"  # the start of no real prompt
UNLOAD_LIMIT_S = 30
POLL_S = 0.05
SAMPLERS = ("temperature", "top_p", "top_k", "min_p", "sampler_seed")
SPELLING: Spelling = {
    **{name: COMMON[name] for name in (*SAMPLERS, *PENALTIES, "stop", "prompt_cache")},
    "max_tokens": ("num_predict",),
    "context": ("num_ctx",),
    "threads": ("num_thread",),
    "gpu_layers": ("num_gpu",),
}
THINKING: Spelling = {"thinking": ("think",), "reasoning_effort": ("think",)}


@dataclass(frozen=True)
class StoredModel:
    shown: Any  # the answer of /api/show, which may have any shape

    @classmethod
    def ask(cls, http: httpx.Client, name: str) -> Self:
        return cls(query(http, "/api/show", {"model": name}))

    @property
    def modelfile(self) -> str:
        return dig_text(self.shown, "modelfile") or ""

    @property
    def file_sha256(self) -> str | None:
        """Return the hash of the GGUF file that Ollama loads."""
        found = FIRST_FILE.search(self.modelfile)
        return found[1] if found and dig(self.shown, "details", "format") == "gguf" else None

    @property
    def has_adapter(self) -> bool:
        return bool(ADAPTER.search(self.modelfile))

    @property
    def stops(self) -> list[str]:
        """Return the stop strings in its Modelfile."""
        stops = []
        for quoted in STOP.findall(dig_text(self.shown, "parameters") or ""):
            with suppress(ValueError):
                stops.append(json.loads(quoted))
        return stops

    def lacks(self, capability: str) -> bool:
        """Say whether Ollama would refuse a request for `thinking` or for `tools`."""
        capabilities = dig(self.shown, "capabilities")
        return isinstance(capabilities, list) and capability not in capabilities


@dataclass
class OllamaServer(Server):
    stored: StoredModel = field(kw_only=True)
    # The arm's own. Ollama loads the model again for a request whose context or threads differ.
    options: dict[str, Any] = field(kw_only=True)
    was_loaded: bool = field(kw_only=True)  # before we came
    measured_pid: int | None = None

    @classmethod
    def open(cls, http: Client, model: str, settings: Settings) -> Self:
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
        return dig_text(answer, "_debug_info", "rendered_template")

    def tokenize(self, content: str | None, *, add_special: bool = True) -> list[int]:
        return []  # Ollama has no route for this

    def count_tokens(self, body: dict[str, Any]) -> int:
        return estimate_tokens(body)

    def prepare(self, body: dict[str, Any]) -> ChatCall:
        request = chat_request(body, self.stored.stops)
        emptied = body.get("cache_prompt") is False and self._empty_cache(request)
        streamed = request.get("stream") is not False
        translate = partial(openai_frame, streamed=streamed, cache_was_empty=emptied)
        return ChatCall(CHAT, request, translate)

    def _empty_cache(self, request: dict[str, Any]) -> bool:
        """Send a prompt that shares nothing, since Ollama always reuses the start of the last."""
        if not self.empties_cache:
            return False
        # Ollama would load the model again for other options.
        same = {key: request[key] for key in ("model", "shift", "keep_alive") if key in request}
        options = request["options"] | {"num_predict": 1}
        filler = {"prompt": FILLER, "raw": True, "stream": False, "options": options}
        return dig(self.fetch("/api/generate", same | filler, 1), "done") is True


@dataclass(frozen=True)
class LoadedModels:
    ours: Any  # our model's entry at /api/ps, or None
    others: list[str]  # their names

    @classmethod
    def ask(cls, http: httpx.Client, name: str, stored: StoredModel) -> Self:
        """Ask what is loaded. Models that share a file share a runner, under the first's name."""
        loaded = {str(dig(one, "name")): one for one in dig_list(query(http, "/api/ps"), "models")}
        if name not in loaded and (sha256 := stored.file_sha256):
            twins = (n for n in loaded if StoredModel.ask(http, n).file_sha256 == sha256)
            name = next(twins, name)
        return cls(loaded.pop(name, None), list(loaded))

    def effective(self, stored: StoredModel) -> dict[str, JsonValue]:
        """Return the context and the offload. Of a partial offload, the layers are not told."""
        context, whole = dig_size(self.ours, "context_length"), dig_size(self.ours, "size")
        facts: dict[str, JsonValue] = {"context": context} if context else {}
        if not (whole and type(on_gpu := dig(self.ours, "size_vram")) is int):
            return facts
        if not on_gpu:
            return facts | {"device": "cpu", "gpu_layers": 0}
        info = dig(stored.shown, "model_info")
        blocks = dig_size(info, f"{dig(info, 'general.architecture')}.block_count")
        if on_gpu >= whole and blocks:
            facts |= dict.fromkeys(("gpu_layers", "layers"), blocks + 1)  # with the output layer
        return facts | {"device": "gpu" if on_gpu >= whole else "cpu and gpu"}


def unload(http: httpx.Client, name: str, stored: StoredModel) -> None:
    """Free the model's memory, and wait until Ollama has done so."""
    if query(http, "/api/chat", {"model": name, "keep_alive": 0}) is None:
        return
    deadline = time.monotonic() + UNLOAD_LIMIT_S
    while LoadedModels.ask(http, name, stored).ours and time.monotonic() < deadline:
        time.sleep(POLL_S)


def find_runner(family: int | None, file_sha256: str | None) -> int | None:
    """Find the descendant of `family` that has this file on its command line."""
    for process in family_of(family)[1:]:
        with suppress(*PSUTIL_ERRORS):
            if file_sha256 and any(word.endswith(file_sha256) for word in process.cmdline()):
                return process.pid
    return None
