"""What differs between two arms, by content. A consequence is listed under its cause.

Arms of different rounds must have their hosts filled in, by `Round.with_host`.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from whybench.analysis.core.factors import SHORT_HASH, content_of, setup_factors, with_hash
from whybench.analysis.core.models import seem_same_model
from whybench.records.digest import digest
from whybench.records.round import Arm, Build, Host
from whybench.records.settings import GREEDY, LAUNCH_SETTINGS, Record, Settings
from whybench.records.suite import Test
from whybench.units import count, spell

LIKE_UNSET: tuple[object, ...] = ((), {}, "none")

# What a server or another tool may report, by its factor. The rest is the engine's.
OF_MODEL = ("digest", "parameters", "architecture", "trained_context", "publisher")
OF_QUANT = ("quant", "bits_per_weight", "size_bytes", "format")
OF_RUNNER = ("solver", "task_args", "few_shot")
TOLD_ELSEWHERE = ("quant", "bits_per_weight", "tool", "scorer")
NO_FACTORS = ("file", "weights", "remote_host", "configuration", "source")
PATHS_AND_PORTS = re.compile(
    r"[^\s=]*/\S*|--port[ =]\S+"
    r"|[^\s=]+\.(?:gguf|safetensors|py|sh|js|jsonl?|ya?ml|toml|txt|log)\b"
)


class Consequence(Record):
    name: str
    a: str
    b: str


class Change(Record):
    """A factor that differs, and what differs because of it."""

    factor: str
    a: str
    b: str
    bears_on: Literal["behaviour", "benchmark", "nothing"] = "behaviour"
    consequences: tuple[Consequence, ...] = ()


@dataclass
class Differences:
    changes: dict[str, Change] = field(default_factory=dict)
    unknown: list[str] = field(default_factory=list)

    @property
    def candidates(self) -> list[str]:
        """Return the factors that could have changed the model's behaviour."""
        return [name for name, change in self.changes.items() if change.bears_on == "behaviour"]

    def add(
        self,
        factor: str,
        a: object,
        b: object,
        bears_on: Literal["behaviour", "benchmark", "nothing"] = "behaviour",
    ) -> None:
        self.changes[factor] = Change(factor=factor, a=str(a), b=str(b), bears_on=bears_on)
        self.know(factor)

    def know(self, factor: str) -> None:
        """Take a factor off the unknown ones: the prompts can show what a server does not tell."""
        self.unknown = [name for name in self.unknown if name != factor]

    def blame(self, causes: Sequence[str], name: str, a: object, b: object) -> bool:
        """List it under the first of these factors that changed. False if none did."""
        for change in filter(None, map(self.changes.get, causes)):
            follows = (*change.consequences, Consequence(name=name, a=str(a), b=str(b)))
            self.changes[change.factor] = change.but(consequences=follows)
            return True
        return False


def compare_setups(a: Arm, b: Arm) -> Differences:
    """Compare the host, the model, the engine and the quant."""
    found = Differences()
    if a.host is None or b.host is None:
        found.unknown.append("host")
    elif differing := _host_differences(a.host, b.host):
        found.add("host", differing[0], differing[1])
    old, new = setup_factors(a), setup_factors(b)
    same_model = seem_same_model(a, b) and not reported_differently(a, b, OF_MODEL[1:])
    if old["model"] and new["model"] and not same_model:
        found.add("model", old["model"], new["model"])
    if managed := a.is_managed and b.is_managed:
        _compare_builds(found, a, b, old, new)
    _compare_weights(found, a, b, old, new)
    if not managed:
        _compare_reported(found, a, b, old, new)
    return found


def compare_settings(
    found: Differences, a: Arm, b: Arm, tests: Sequence[tuple[Test, Test]] = ()
) -> dict[str, tuple[str, str]]:
    """Add the settings and protocol keys that differ. Return those that nobody asked to differ."""
    unasked = {}
    for name in Settings.model_fields:
        old, new = _value_in_force(a, name), _value_in_force(b, name)
        if any(v is None and _may_be_unreported(arm, name) for arm, v in ((a, old), (b, new))):
            if old is not None or new is not None or (name in GREEDY and a != b):
                found.unknown.append(f"settings.{name}")
        elif old != new and not _have_same_effect(name, a, b, tests):
            asked = [getattr(arm.requested.settings, name) for arm in (a, b)]
            if asked[0] != asked[1] or name == "speculative" or a.is_imported or b.is_imported:
                found.add(f"settings.{name}", spell(old), spell(new))
            else:
                unasked[name] = spell(old), spell(new)
    one, other = a.requested.protocol, b.requested.protocol
    for key, (was, now) in changed_values(dict(one), dict(other)).items():
        # Reading an answer changes no reply, unless an unread one is asked for again.
        reads = key == "extraction" and not (one.retries or other.retries)
        found.add(f"protocol.{key}", spell(was), spell(now), "benchmark" if reads else "behaviour")
    return unasked


def compare_defaults(a: Arm, b: Arm) -> dict[str, tuple[Any, Any]]:
    """Return what the engines chose differently by themselves, with None where one does not say."""
    is_capped = a.sent.max_tokens or b.sent.max_tokens
    old, new = (
        arm.effective
        | {"reasoning_tokens": None if is_capped else arm.reasoning_tokens}
        | {f"parser of {part}": parser for part, parser in arm.parsers.items()}
        for arm in (a, b)
    )
    return changed_values(old, new)


def changed_values(old: Mapping[str, Any], new: Mapping[str, Any]) -> dict[str, tuple[Any, Any]]:
    pairs = {name: (old.get(name), new.get(name)) for name in {**old, **new}}
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


def is_same_host(a: Host | None, b: Host | None) -> bool:
    return not _host_differences(a, b) if a and b else a == b


def is_same_build(a: Build, b: Build) -> bool:
    def content(build: Build) -> object:
        libraries = sorted((package.name, package.version) for package in build.packages)
        return content_of(build) or build.label, libraries if build.origin == "pypi" else None

    return content(a) == content(b)


def reported_differently(a: Arm, b: Arm, keys: Sequence[str]) -> list[str]:
    """Return those of these keys for which two servers or tools gave different values."""
    old, new = a.engine.reported, b.engine.reported
    return [key for key in keys if key in old and key in new and old[key] != new[key]]


def _value_in_force(arm: Arm, name: str) -> object:
    """Return a setting's value, which for a default is the same whether or not it was given."""
    value = getattr(arm.sent, name)
    if name == "chat_template":
        return value and with_hash("template", digest(value.text))
    if name == "speculative" and arm.draft:
        return with_hash("draft", arm.draft.sha256)
    if name == "sampling":
        return value or "greedy"
    if name == "concurrency":
        return arm.sent.concurrency if arm.is_imported else arm.concurrency
    if name in LAUNCH_SETTINGS:
        value = arm.effective.get(name, value)
    return None if value in LIKE_UNSET else value


def _may_be_unreported(arm: Arm, name: str) -> bool:
    return arm.is_imported or (name in LAUNCH_SETTINGS and not arm.is_managed)


def _have_same_effect(name: str, a: Arm, b: Arm, tests: Sequence[tuple[Test, Test]]) -> bool:
    match name:
        case "max_tokens" if tests:
            return all(a.budget(old) == b.budget(new) for old, new in tests)
        case "chat_template":
            return a.template_sha256 is not None and a.template_sha256 == b.template_sha256
        case "sampling":
            return all(getattr(a.sent, key) == getattr(b.sent, key) for key in GREEDY)
    return False


def _compare_builds(
    found: Differences, a: Arm, b: Arm, old: dict[str, str | None], new: dict[str, str | None]
) -> None:
    if not is_same_build(a.engine, b.engine):
        labels = a.engine.label, b.engine.label
        builds = (old["engine"], new["engine"]) if labels[0] == labels[1] else labels
        same_release = a.engine.version and a.engine.version == b.engine.version
        if not (same_release and found.blame(["host"], "engine", *builds)):
            found.add("engine", *builds)


def _compare_weights(
    found: Differences, a: Arm, b: Arm, old: dict[str, str | None], new: dict[str, str | None]
) -> None:
    """Compare by hash where both are known, else by what a server or another tool said."""
    if not (a.weights and b.weights):
        by_bits = "model" not in found.changes and reported_differently(a, b, ["bits_per_weight"])
        if a.quant.lower() != b.quant.lower() if a.quant and b.quant else by_bits:
            found.add("quant", old["quant"], new["quant"])
        return
    if a.weights.sha256 == b.weights.sha256:
        return
    if (a.weights.format, a.weights.quant) != (b.weights.format, b.weights.quant):
        found.add("quant", old["quant"], new["quant"])
    hashes = a.weights.sha256[:SHORT_HASH], b.weights.sha256[:SHORT_HASH]
    if not found.blame(["model", "quant"], "weights", *hashes):  # one source, quantised anew
        found.add("quant", f"{old['quant']} [{hashes[0]}]", f"{new['quant']} [{hashes[1]}]")


def _compare_reported(
    found: Differences, a: Arm, b: Arm, old: dict[str, str | None], new: dict[str, str | None]
) -> None:
    """Compare two arms by what a server, or another tool, said of them."""
    flags = [_flags(arm.requested.launch) for arm in (a, b)]
    by_name_only = a.is_imported or b.is_imported  # a table or a log has no hash of the build
    engines = [x.engine.label for x in (a, b)] if by_name_only else [old["engine"], new["engine"]]
    if old["engine"] and new["engine"] and engines[0] != engines[1]:
        found.add("engine", a.engine.label, b.engine.label)
    elif a.requested.launch and b.requested.launch and flags[0] != flags[1]:
        found.add("engine", a.requested.launch, b.requested.launch)
    routes = ["/v1" if arm.engine.is_ollama_through_v1 else "/api/chat" for arm in (a, b)]
    if a.engine.engine == b.engine.engine and routes[0] != routes[1]:
        found.add("engine", f"{a.engine.label} {routes[0]}", f"{b.engine.label} {routes[1]}")
    hashed = (*OF_MODEL, *OF_QUANT) if a.weights and b.weights else ()
    for key in reported_differently(a, b, list(a.engine.reported)):
        was, now = spell(a.engine.reported[key]), spell(b.engine.reported[key])
        if key in (*TOLD_ELSEWHERE, *NO_FACTORS, *hashed) or _flags(was) == _flags(now):
            continue
        causes = ["model", "quant"] if key in (*OF_MODEL, *OF_QUANT) else ["engine"]
        causes = ["runner"] if key in OF_RUNNER else causes
        also = ["model", "quant"] if key == "model_args" else []
        if not found.blame([*also, *causes], key, was, now):
            found.add(causes[0], f"{key} {was}", f"{key} {now}")


def _flags(text: str | None) -> list[str]:
    return PATHS_AND_PORTS.sub("", text or "").split()


def _host_differences(a: Host, b: Host) -> list[str]:
    """Describe how two hosts differ. Reported memory moves a little from boot to boot."""
    old, new = (
        {
            "platform": host.platform,
            "cpu": f"{host.cpu}, {count(host.cores, 'core')}",
            "gpus": " and ".join(host.gpus) or "no GPU",
            "driver": f"driver {host.gpu_driver}",
            "os": host.os,
            "memory": f"{host.memory_bytes / 2**30:.0f} GiB",
            "member": str(host.fleet_id) if a.fleet_id and b.fleet_id else "",
        }
        for host in (a, b)
    )
    if abs(a.memory_bytes - b.memory_bytes) < a.memory_bytes / 20:
        new["memory"] = old["memory"]
    keys = [key for key in old if old[key] != new[key]]
    return [", ".join(facts[key] for key in keys) for facts in (old, new)] if keys else []
