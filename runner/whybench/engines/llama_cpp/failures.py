"""Explains why a llama-server would not start, and which other build would."""

import re
from contextlib import suppress

from whybench.engines.llama_cpp.builds import NAME, offered_version
from whybench.engines.protocol import Load, UnknownArchitecture
from whybench.errors import BadInput
from whybench.records.round import Build, Host
from whybench.records.settings import Settings
from whybench.system.installs.conda import ChannelFailed

UNKNOWN = re.compile(r"unknown (model architecture|pre-tokenizer type): ('.*?')")
# What a build says of a GGUF whose tensors or keys are those of an older or a newer version.
OTHER_LAYOUT = re.compile(
    r"(missing tensor|wrong number of tensors|tensor '\S+' (has wrong shape|not found)"
    r"|key not found in model|key \S+ has wrong).*"
)
BAD_TEMPLATE = re.compile(r"chat template (is not supported|parsing error)|init\w* chat template")
TEMPLATE_REASON = re.compile(r"(?:templates_init: error|template parsing error): *\n?-*\n?(.+)")
BAD_FLAG = re.compile(r"^error(: invalid argument| while handling).*", re.MULTILINE)


def unloadable(output: str, build: Build) -> tuple[type[BadInput], str] | None:
    """Return the kind of error and its cause, if this build of llama.cpp cannot read the GGUF."""
    if unknown := UNKNOWN.search(output):
        kind = UnknownArchitecture if unknown[1] == "model architecture" else BadInput
        return kind, f"{build.label} is too old for the {unknown[1]} {unknown[2]}."
    if "has invalid ggml type" in output:
        return BadInput, f"{build.label} is too old for this quant."
    if "was not found in the library" in output:
        return BadInput, f"{build.label} was compiled without a Metal kernel that this model needs."
    if layout := OTHER_LAYOUT.search(output):
        return BadInput, (
            f"{build.label} cannot load this GGUF: {layout[0].strip()}. It was probably written "
            "for another version of llama.cpp."
        )
    return None


def diagnose(
    output: str, build: Build, host: Host, load: Load, settings: Settings
) -> BadInput | None:
    """Turn a failed start into an error with a remedy, if its output shows a known cause."""
    if found := unloadable(output, build):
        kind, cause = found
        return kind(cause, other_builds(build, host, converted=load.converted))
    if BAD_TEMPLATE.search(output):
        reason = TEMPLATE_REASON.search(output)
        whose = "given" if settings.chat_template else "model's"
        first = "Correct it" if settings.chat_template else "Give another with chat_template=FILE"
        return BadInput(
            f"{build.label} cannot parse the {whose} chat template"
            + (f": {reason[1].strip().rstrip('.')}." if reason else "."),
            f"{first}, or try a newer build. {other_builds(build, host)}",
        )
    if "doesn't contain MTP layers" in output:
        return BadInput(
            "speculative=mtp needs layers for multi-token prediction, and this model has none.",
            "Use speculative=ngram, or a draft model.",
        )
    if refused := BAD_FLAG.search(output):
        remedy = "Correct engine_args." if settings.engine_args else other_builds(build, host)
        return BadInput(f"llama-server says: {refused[0]}", remedy)
    return None


def other_builds(build: Build, host: Host, *, converted: bool = False) -> str:
    """Advise on builds to try in place of this one, naming only those that the host can get."""
    advice = []
    with suppress(ChannelFailed):
        number = re.search(r"\d+$", build.version or "")
        if build.version != "source":
            newest = offered_version(host)
            if not number or int(newest) > int(number[0]):
                advice.append(f"Try --engine {NAME}@{newest}, conda-forge's newest for this host.")
    if converted and build.version != "source":
        advice.append(f"--engine {NAME}@source compiles the version that converts this model.")
    else:
        # Only recent releases have archives for CUDA.
        archive = "" if host.accelerator == "cuda" else f", {NAME}@bNUMBER downloads one"
        advice.append(
            f"--engine {NAME}@source:bNUMBER compiles any of {NAME}'s releases{archive}, and "
            f"{NAME}@PATH runs a build of yours."
        )
    return " ".join(advice)
