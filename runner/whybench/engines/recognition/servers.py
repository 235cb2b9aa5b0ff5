"""One reader for each kind of server. It gives None for a server of another kind.

Readers go by the shape of an answer, never its status: LM Studio answers any route with 200.
"""

import re

from whybench.engines.llama_reports import read_props
from whybench.engines.recognition.account import (
    UNKNOWN,
    Account,
    Enquiry,
    entries,
    entry,
    facts,
    file_name,
    server_build,
    size,
    text,
)
from whybench.engines.server import dig
from whybench.records import OLLAMA, Build
from whybench.units import listed

LLAMA_SERVER = "llama-server"
LM_STUDIO = "LM Studio"
# A build's number is a count of commits, so one made from a shallow clone has a small, false one.
MIN_TRUE_LLAMA_BUILD = 1000
LLAMA_BUILD = re.compile(r"b(\d{1,9})-(?:([0-9a-f]{7,40})|\w+)")
MLX_FINGERPRINT = re.compile(r"(\d+\.\d+\.\d[\w.+]*)-(\d+\.\d+\.\d[\w.+]*)-((?:macOS|Linux)-.+)")


def recognise(enquiry: Enquiry) -> Account:
    readers = (_llama_server, _vllm, _mlx_lm, _lm_studio, _ollama)
    return next(filter(None, (read(enquiry) for read in readers)), None) or _unknown(enquiry)


def _llama_server(enquiry: Enquiry) -> Account | None:
    props, meta = enquiry.props, dig(enquiry.listing, "meta")
    build_info = text(dig(props, "build_info"))
    if not build_info and dig(enquiry.listing, "owned_by") != "llamacpp":
        return None
    told = LLAMA_BUILD.fullmatch(build_info or enquiry.fingerprint or "")
    parameters, size_bytes = size(dig(meta, "n_params")), size(dig(meta, "size"))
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
        trained_context=size(dig(meta, "n_ctx_train")),
    )
    return _with_props(build, enquiry.props)


def _vllm(enquiry: Enquiry) -> Account | None:
    if dig(enquiry.listing, "owned_by") != "vllm":
        return None
    tokenizer = enquiry.ask("/tokenizer_info")  # only with --enable-tokenizer-info-endpoint
    # A LoRA adapter's entry names the model under it, and only that one's has the context.
    parent = text(dig(enquiry.listing, "parent"))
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
        facts(context=size(dig(base, "max_model_len"))),
        text(dig(tokenizer, "chat_template")),
        text(dig(tokenizer, "bos_token")),
    )


def _mlx_lm(enquiry: Enquiry) -> Account | None:
    if told := MLX_FINGERPRINT.fullmatch(enquiry.fingerprint or ""):
        return Account(
            server_build("mlx_lm.server", told[1], format="mlx", mlx=told[2], platform=told[3])
        )
    return None


def _lm_studio(enquiry: Enquiry) -> Account | None:
    """Version 1 of its REST API came with 0.4. Only version 0 names the runtime."""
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
        size_bytes=size(dig(new, "size_bytes")),
        trained_context=size(dig(new or old, "max_context_length")),
    )
    context = (
        size(dig(loaded, "config", "context_length"))
        or size(dig(old, "loaded_context_length"))
        or size(dig(answer, "model_info", "context_length"))
    )
    return Account(build, facts(context=context), warnings=_lm_studio_warnings(models, loaded))


def _lm_studio_warnings(models: object, ours: object) -> tuple[str, ...]:
    instances = (
        one for model in entries(models) for one in entries(dig(model, "loaded_instances"))
    )
    others = [str(dig(one, "id")) for one in instances if one is not ours]
    if not (ours and others):
        return ()
    remedy = "They count in the memory readings, so unload them first."
    return (f"LM Studio has other models loaded: {listed(others)}. {remedy}",)


def _lm_studio_model(models: object, name: str) -> tuple[object, object]:
    """The model, and its loaded instance. A second instance has a name of its own."""
    for model in entries(models):
        if loaded := entry(dig(model, "loaded_instances"), "id", name):
            return model, loaded
    return entry(models, "key", name), None


def _ollama(enquiry: Enquiry) -> Account | None:
    version = text(dig(enquiry.ask("/api/version"), "version"))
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
        parameters=size(dig(shown, "model_info", "general.parameter_count")),
        size_bytes=size(dig(stored, "size")),
        trained_context=size(dig(shown, "model_info", f"{architecture}.context_length")),
        remote_host=dig(stored, "remote_host"),
    )
    # The trained context is no stand-in: Ollama loads less, and cuts longer prompts in silence.
    context = size(dig(loaded, "context_length"))
    return Account(build, facts(context=context), text(dig(shown, "template")))


def _unknown(enquiry: Enquiry) -> Account:
    """Several servers have taken over llama-server's /props."""
    return _with_props(server_build(UNKNOWN, fingerprint=enquiry.fingerprint), enquiry.props)


def _with_props(build: Build, props: object) -> Account:
    return Account(
        build,
        facts(**{name: size(value) for name, value in read_props(props).items()}),
        text(dig(props, "chat_template")),
        text(dig(props, "bos_token")),
    )
