"""Chooses the build that `llama.cpp` stands for when nothing pins it: the newest that works."""

import struct
import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, TypeVar

from whybench.engines.client.server import Server
from whybench.engines.launching import StartFailed
from whybench.engines.llama_cpp.builds import NAME, installed_versions, offered_version
from whybench.engines.protocol import Load, ManagedEngine
from whybench.errors import Interrupted, Untrusted, WhybenchError
from whybench.progress import Progress
from whybench.records.round import Host
from whybench.records.settings import Settings
from whybench.system.installs.conda import ChannelFailed

NEWEST_TRIED = 3
# Builds come out daily, so a change that breaks whybench is soon in all of the newest ones.
LAST_RESORT = 9222
REPORTS = ("context", "threads", "device", "gpu_layers", "kv_cache_type")
PROMPT = "ping"
E = TypeVar("E", bound=ManagedEngine)
ANSWER = "works"  # what the probe model says to any prompt; its letters must all differ
TEMPLATE = "{% for message in messages %}[{{ message.content }}]{% endfor %}:"
WIDTH = 64
CONTEXT = 256
TOKENS = ("<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256)))
TOKEN_KINDS = (2, 3, 3, *[6] * 256)  # unknown, control and byte
END, FIRST_BYTE = 2, 3
ALIGNMENT = 32
F32, F16, Q8_0, BF16 = 0, 1, 8, 30
MetadataValue = str | int | float | tuple[str, ...] | tuple[int, ...]


def default_version(host: Host) -> str | None:
    """Return the build that would be tried first, without installing anything."""
    try:
        return offered_version(host)
    except ChannelFailed:
        return next(iter(installed_versions(host)), None)


def install_default(install: Callable[[str], E], host: Host, progress: Progress) -> E:
    """Install the newest build that passes the check. Without the channel, use an installed one."""
    faults: dict[str, str] = {}

    def first_that_works(versions: Iterator[str]) -> E | None:
        for version in (version for version in versions if version not in faults):
            try:
                check_build(engine := install(version), host)
                return engine
            except WhybenchError as error:
                if not _is_fault_of_build(error):
                    raise
                faults[version] = error.cause
                progress.warn(f"{NAME} {version} failed its check, and is not used. {error.cause}")
        return None

    try:
        engine = first_that_works(_offered_versions(host))
    except ChannelFailed:
        if not (engine := first_that_works(iter(installed_versions(host)[:NEWEST_TRIED]))):
            raise
        progress.warn(
            f"conda-forge's newest build of {NAME} could not be fetched, so {engine.build.label} "
            "is used, which was installed already."
        )
    if engine is None:
        raise WhybenchError(
            f"No build of {NAME} passed its check on this host. Tried: {', '.join(faults)}.",
            "If all failed in the same way, the host or its GPU driver may be the cause. A build "
            f"that you name is not checked: --engine {NAME}@NUMBER, {NAME}@source or {NAME}@PATH.",
        )
    return engine


def check_build(engine: ManagedEngine, host: Host) -> None:
    """Raise if the build cannot do what a round needs. The model is our own, so never at fault."""
    settings = Settings(
        context=CONTEXT,
        gpu_layers=0 if host.accelerator == "cpu" else "all",
        temperature=0,
        max_tokens=4 * len(ANSWER),
    )
    with tempfile.TemporaryDirectory() as folder:
        load = Load(str(write_probe_model(Path(folder, "probe.gguf"))))
        settings = engine.complete(load, settings)
        with engine.start(load, settings, Path(folder, "check.log")) as server:
            if fault := _fault(server, settings):
                raise WhybenchError(f"It {fault}.", "Use another build.")


def _fault(server: Server, settings: Settings) -> str | None:
    body = server.body(PROMPT, settings)
    rendered = server.render(body)
    if not rendered or PROMPT not in rendered or not server.template:
        return "does not show its chat template, or the prompt that it renders"
    if not (tokens := server.tokenize(rendered)):
        return "does not tokenize a text"
    reply = server.ask(body)
    if reply.failure:
        return f"fails to answer: {reply.failure.message}"
    if reply.content != ANSWER:
        return f"computes a wrong reply: {reply.content!r} in place of {ANSWER!r}"
    reported = {
        **{name: name in server.effective for name in REPORTS},
        "token counts": reply.prompt_tokens == len(tokens) and bool(reply.completion_tokens),
        "speeds": reply.timing.speed_source == "engine",
        "sampler": "temperature" in server.read_sampler(),
    }
    missing = [name for name, is_reported in reported.items() if not is_reported]
    return f"does not report its {', '.join(missing)}" if missing else None


def _offered_versions(host: Host) -> Iterator[str]:
    yield (version := offered_version(host))
    for tried in range(1, NEWEST_TRIED + 1):
        is_last = tried == NEWEST_TRIED and int(version) > LAST_RESORT
        try:
            version = offered_version(host, below=LAST_RESORT + 1 if is_last else int(version))
        except ChannelFailed:  # it has just answered, so it has nothing older
            return
        yield version


def _is_fault_of_build(error: WhybenchError) -> bool:
    if isinstance(error, StartFailed):
        return not error.lacks_memory
    return not isinstance(error, ChannelFailed | Interrupted | Untrusted)


class ProbeTensor(NamedTuple):
    kind: int
    shape: tuple[int, ...]
    data: bytes


def write_hollow_gguf(path: Path, architecture: str) -> Path:
    """Write a GGUF with nothing but an architecture, to see whether a build knows that."""
    return _write(path, {"general.architecture": architecture}, {})


def write_probe_model(path: Path) -> Path:
    """Write a one-layer llama that spells out ANSWER, if the build's arithmetic is right.

    Each letter's embedding is an axis of its own, and the output layer maps each axis to the next
    letter. That layer is BF16, whose kernels some builds for Metal lack.
    """
    letters = [FIRST_BYTE + ord(letter) for letter in ANSWER]
    axes = {token: axis for axis, token in enumerate(letters, 1)}
    follows = {after: axes.get(token, 0) for token, after in pairwise([0, *letters, END])}
    rows = range(len(TOKENS))
    embeddings = b"".join(_row(axes.get(token, 0), b"\x00\x3c") for token in rows)  # 1 in F16
    output = b"".join(_row(follows.get(token), b"\x80\x3f") for token in rows)  # 1 in BF16
    ones = ProbeTensor(F32, (WIDTH,), struct.pack("<f", 1) * WIDTH)
    zeros = ProbeTensor(Q8_0, (WIDTH, WIDTH), bytes(WIDTH * WIDTH // 32 * 34))
    matrices = ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down")
    tensors = {
        "token_embd": ProbeTensor(F16, (WIDTH, len(TOKENS)), embeddings),
        "output": ProbeTensor(BF16, (WIDTH, len(TOKENS)), output),
        **dict.fromkeys(("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"), ones),
        **{f"blk.0.{name}": zeros for name in matrices},
    }
    metadata: dict[str, MetadataValue] = {
        "general.architecture": "llama",
        "llama.context_length": CONTEXT,
        "llama.block_count": 1,
        "llama.embedding_length": WIDTH,
        "llama.feed_forward_length": WIDTH,
        "llama.attention.head_count": 1,
        "llama.attention.layer_norm_rms_epsilon": 1e-5,
        "tokenizer.ggml.model": "llama",
        "tokenizer.ggml.tokens": TOKENS,
        "tokenizer.ggml.token_type": TOKEN_KINDS,
        "tokenizer.chat_template": TEMPLATE,
    }
    return _write(path, metadata, {f"{name}.weight": tensor for name, tensor in tensors.items()})


def _row(axis: int | None, one: bytes) -> bytes:
    return b"".join(one if column == axis else bytes(len(one)) for column in range(WIDTH))


def _write(
    path: Path, metadata: Mapping[str, MetadataValue], tensors: Mapping[str, ProbeTensor]
) -> Path:
    """Write a GGUF, without the gguf package, which would load NumPy before the trials."""
    header = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata))
    header += b"".join(_text(key) + _value(value) for key, value in metadata.items())
    data = b""
    for name, (kind, shape, content) in tensors.items():
        header += _text(name) + struct.pack(f"<I{len(shape)}Q", len(shape), *shape)
        header += struct.pack("<IQ", kind, len(data))
        data += _pad(content)
    path.write_bytes(_pad(header) + data)
    return path


def _value(value: MetadataValue) -> bytes:
    """Encode a value after the number of its type."""
    if isinstance(value, str):
        return struct.pack("<I", 8) + _text(value)
    if isinstance(value, float):
        return struct.pack("<If", 6, value)
    if isinstance(value, int):
        return struct.pack("<II", 4, value)
    items: Sequence[str | int] = value
    kind = 8 if isinstance(items[0], str) else 5
    encoded = (_text(item) if isinstance(item, str) else struct.pack("<i", item) for item in items)
    return struct.pack("<IIQ", 9, kind, len(items)) + b"".join(encoded)


def _text(text: str) -> bytes:
    return struct.pack("<Q", len(encoded := text.encode())) + encoded


def _pad(content: bytes) -> bytes:
    return content + bytes(-len(content) % ALIGNMENT)
