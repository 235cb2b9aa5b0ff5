"""What someone else's server is, by its own account.

Readers go by the shape of an answer, never its status: LM Studio answers any route with 200.
"""

import math
import re
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import httpx
from pydantic import JsonValue

from whybench.engines.client.dig import dig, dig_list, dig_size, dig_text
from whybench.engines.client.reply import Reply
from whybench.engines.client.server import query
from whybench.engines.llama_cpp.effective import read_props
from whybench.records.round import OLLAMA, Build
from whybench.units import listed

UNKNOWN = "server"
MAX_CHARS_A_FACT = 200
LOCAL_PATH = re.compile(r"[/~.\\]|[A-Za-z]:[/\\]")
LLAMA_SERVER = "llama-server"
LM_STUDIO = "LM Studio"
# A build's number is a count of commits, so one made from a shallow clone has a small, false one.
MIN_TRUE_LLAMA_BUILD = 1000
LLAMA_BUILD = re.compile(r"b(\d{1,9})-(?:([0-9a-f]{7,40})|\w+)")
MLX_FINGERPRINT = re.compile(r"(\d+\.\d+\.\d[\w.+]*)-(\d+\.\d+\.\d[\w.+]*)-((?:macOS|Linux)-.+)")


@dataclass(frozen=True)
class Account:
    build: Build
    effective: dict[str, JsonValue] = field(default_factory=dict)
    template: str | None = None
    bos_token: str | None = None
    warnings: tuple[str, ...] = ()


@dataclass
class Enquiry:
    http: httpx.Client
    model: str
    reply: Reply | None = None  # the first, once there is one

    def ask(self, route: str, body: object = None) -> Any:
        return query(self.http, route, body)

    @property
    def fingerprint(self) -> str | None:
        return self.reply.fingerprint if self.reply else None

    @cached_property
    def listings(self) -> Any:
        return dig(self.ask("/v1/models"), "data")

    @property
    def listing(self) -> Any:
        """Return the model's entry at /v1/models."""
        return entry(self.listings, "id", self.model)

    @cached_property
    def props(self) -> Any:
        props = self.ask("/props")
        if dig(props, "role") == "router":  # one llama-server in front of one for each model
            return self.ask(f"/props?{httpx.QueryParams(model=self.model)}") or props
        return props


def server_build(
    engine: str, version: object = None, commit: object = None, **reported: object
) -> Build:
    return Build(
        engine=engine,
        origin="server",
        version=dig_text(_fact(version)),
        commit=dig_text(_fact(commit)),
        reported=facts(**reported),
    )


def facts(**told: object) -> dict[str, JsonValue]:
    """Return the facts that are worth keeping."""
    return {name: fact for name, value in told.items() if (fact := _fact(value)) is not None}


def entry(listed: object, key: str, wanted: str) -> Any:
    return next((item for item in dig_list(listed) if dig(item, key) == wanted), None)


def _fact(value: object) -> JsonValue:
    """Keep a number, a flag or a short line. Of a path, keep only the last part."""
    if isinstance(value, str):
        if LOCAL_PATH.match(value):
            value = file_name(value) or ""
        return value[:MAX_CHARS_A_FACT] if value and value.isprintable() else None
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if isinstance(value, int) else None


def file_name(path: object) -> str | None:
    return re.split(r"[/\\]", path.rstrip("/\\"))[-1] if isinstance(path, str) else None


def recognise(enquiry: Enquiry) -> Account:
    readers = (_llama_server, _vllm, _mlx_lm, _lm_studio, _ollama)
    return next(filter(None, (read(enquiry) for read in readers)), None) or _unknown(enquiry)


def _llama_server(enquiry: Enquiry) -> Account | None:
    props, meta = enquiry.props, dig(enquiry.listing, "meta")
    build_info = dig_text(props, "build_info")
    if not build_info and dig(enquiry.listing, "owned_by") != "llamacpp":
        return None
    told = LLAMA_BUILD.fullmatch(build_info or enquiry.fingerprint or "")
    parameters, size_bytes = dig_size(meta, "n_params"), dig_size(meta, "size")
    build = server_build(
        LLAMA_SERVER,
        version=told[1] if told and int(told[1]) >= MIN_TRUE_LLAMA_BUILD else None,
        commit=told and told[2],
        build_info=build_info,
        format="gguf",
        file=file_name(dig(props, "model_path")),
        parameters=parameters,
        size_bytes=size_bytes,
        bits_per_weight=parameters and size_bytes and round(8 * size_bytes / parameters, 2),
        trained_context=dig_size(meta, "n_ctx_train"),
    )
    return _with_props(build, enquiry.props)


def _vllm(enquiry: Enquiry) -> Account | None:
    if dig(enquiry.listing, "owned_by") != "vllm":
        return None
    tokenizer = enquiry.ask("/tokenizer_info")  # only with --enable-tokenizer-info-endpoint
    # A LoRA adapter's entry names the model under it, and only that one's has the context.
    parent = dig_text(enquiry.listing, "parent")
    base = entry(enquiry.listings, "id", parent) if parent else enquiry.listing
    build = server_build(
        "vLLM",
        version=dig(enquiry.ask("/version"), "version"),
        weights=dig(enquiry.listing, "root"),
        base_model=parent,
        fingerprint=enquiry.fingerprint,
    )
    return Account(
        build,
        facts(context=dig_size(base, "max_model_len")),
        dig_text(tokenizer, "chat_template"),
        dig_text(tokenizer, "bos_token"),
    )


def _mlx_lm(enquiry: Enquiry) -> Account | None:
    if told := MLX_FINGERPRINT.fullmatch(enquiry.fingerprint or ""):
        return Account(
            server_build("mlx_lm.server", told[1], format="mlx", mlx=told[2], platform=told[3])
        )
    return None


def _lm_studio(enquiry: Enquiry) -> Account | None:
    """Recognise LM Studio. Version 1 of its API came with 0.4; only 0 names the runtime."""
    old = entry(dig(enquiry.ask("/api/v0/models"), "data"), "id", enquiry.model)
    models = dig(enquiry.ask("/api/v1/models"), "models")
    new, loaded = _lm_studio_model(models, enquiry.model)
    if new is None and dig(old, "compatibility_type") is None:
        return None
    message = {"role": "user", "content": "Ready?"}
    request = {"model": enquiry.model, "messages": [message], "max_tokens": 1, "stream": False}
    answer = enquiry.reply and enquiry.ask("/api/v0/chat/completions", request)
    build = server_build(
        LM_STUDIO,
        runtime=dig(answer, "runtime", "name"),
        runtime_version=dig(answer, "runtime", "version"),
        format=dig(new, "format") or dig(old, "compatibility_type"),
        quant=dig(new, "quantization", "name") or dig(old, "quantization"),
        architecture=dig(new, "architecture") or dig(old, "arch"),
        publisher=dig(new, "publisher") or dig(old, "publisher"),
        size_bytes=dig_size(new, "size_bytes"),
        trained_context=dig_size(new or old, "max_context_length"),
    )
    context = (
        dig_size(loaded, "config", "context_length")
        or dig_size(old, "loaded_context_length")
        or dig_size(answer, "model_info", "context_length")
    )
    return Account(build, facts(context=context), warnings=_lm_studio_warnings(models, loaded))


def _lm_studio_warnings(models: object, ours: object) -> tuple[str, ...]:
    instances = (one for model in dig_list(models) for one in dig_list(model, "loaded_instances"))
    others = [str(dig(one, "id")) for one in instances if one is not ours]
    if not (ours and others):
        return ()
    remedy = "They count in the memory readings, so unload them first."
    return (f"LM Studio has other models loaded: {listed(others)}. {remedy}",)


def _lm_studio_model(models: object, name: str) -> tuple[object, object]:
    """Return the model, and its loaded instance. A second instance has a name of its own."""
    for model in dig_list(models):
        if loaded := entry(dig(model, "loaded_instances"), "id", name):
            return model, loaded
    return entry(models, "key", name), None


def _ollama(enquiry: Enquiry) -> Account | None:
    version = dig_text(enquiry.ask("/api/version"), "version")
    stored = version and entry(dig(enquiry.ask("/api/tags"), "models"), "name", enquiry.model)
    if not stored:
        return None
    shown = enquiry.ask("/api/show", {"model": enquiry.model})
    loaded = entry(dig(enquiry.ask("/api/ps"), "models"), "name", enquiry.model)
    architecture = dig(shown, "model_info", "general.architecture")
    build = server_build(
        OLLAMA,
        version,
        digest=dig(stored, "digest"),
        format=dig(stored, "details", "format"),
        quant=dig(stored, "details", "quantization_level"),
        architecture=architecture or dig(stored, "details", "family"),
        parameters=dig_size(shown, "model_info", "general.parameter_count"),
        size_bytes=dig_size(stored, "size"),
        trained_context=dig_size(shown, "model_info", f"{architecture}.context_length"),
        remote_host=dig(stored, "remote_host"),
    )
    # The trained context is no stand-in: Ollama loads less, and cuts longer prompts in silence.
    context = dig_size(loaded, "context_length")
    return Account(build, facts(context=context), dig_text(shown, "template"))


def _unknown(enquiry: Enquiry) -> Account:
    """Describe a server of no known kind. Several have taken over llama-server's /props."""
    return _with_props(server_build(UNKNOWN, fingerprint=enquiry.fingerprint), enquiry.props)


def _with_props(build: Build, props: object) -> Account:
    return Account(
        build,
        facts(**{name: dig_size(value) for name, value in read_props(props).items()}),
        dig_text(props, "chat_template"),
        dig_text(props, "bos_token"),
    )
