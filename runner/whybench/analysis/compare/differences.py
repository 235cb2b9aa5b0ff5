"""The factors that differ, by content, each with what follows from it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal
from urllib.parse import urlsplit

from whybench.analysis.compare.explanation import Change, Consequence
from whybench.analysis.compare.pairing import Pairing
from whybench.analysis.compare.sides import Side
from whybench.analysis.factors import SHORT_HASH, UNNAMED, content_of, factors_of, is_same_model
from whybench.plan.arms import spell
from whybench.records import Arm, Host
from whybench.units import count

# What a server or another tool may report, by its factor. The rest is the engine's.
OF_MODEL = ("digest", "parameters", "architecture", "trained_context", "publisher")
OF_QUANT = ("quant", "bits_per_weight", "size_bytes", "format")
OF_RUNNER = ("solver", "task_args", "few_shot")
TOLD_ELSEWHERE = ("quant", "bits_per_weight", "tool", "scorer")
NO_FACTORS = ("file", "weights", "remote_host", "configuration", "source")
INSIDE = ("model", "quant", "engine", "template")  # of a server
LOOPBACK = {"localhost", "127.0.0.1", "::1"}
PATHS_AND_PORTS = re.compile(
    r"[^\s=]*/\S*|--port[ =]\S+"
    r"|[^\s=]+\.(?:gguf|safetensors|py|sh|js|jsonl?|ya?ml|toml|txt|log)\b"
)


@dataclass
class Differences:
    changes: dict[str, Change] = field(default_factory=dict)
    unknown: list[str] = field(default_factory=list)

    @property
    def candidates(self) -> list[str]:
        """The factors that could have changed the model's behaviour."""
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


def compare_machinery(found: Differences, a: Side, b: Side) -> None:
    """The model, the quant, the engine and the host."""
    old, new = (factors_of(side.record, side.arm) for side in (a, b))
    hosts = a.record.host_of(a.arm), b.record.host_of(b.arm)
    if hosts[0] is None or hosts[1] is None:
        found.unknown.append("host")
    elif differing := _host_differences(hosts[0], hosts[1]):
        found.add("host", differing[0], differing[1])
    same_model = is_same_model(a.arm, b.arm) and not _told_apart(a.arm, b.arm, OF_MODEL[1:])
    if old["model"] and new["model"] and not same_model:
        found.add("model", old["model"], new["model"])
    if managed := a.arm.is_managed and b.arm.is_managed:
        _compare_builds(found, a.arm, b.arm, old, new)
    _compare_weights(found, a.arm, b.arm, old, new)
    if not managed:
        _compare_reported(found, a.arm, b.arm, old, new)
        if not _one_server(a, b):
            untold = _untold(a.arm) | _untold(b.arm)
            if a.arm.engine.reported.get("digest", 0) == b.arm.engine.reported.get("digest"):
                untold -= {"model", "quant"}
            found.unknown += [n for n in INSIDE if n in untold and n not in found.changes]


def _untold(arm: Arm) -> set[str]:
    told = {
        "model": arm.model not in UNNAMED,
        "quant": arm.weights or arm.engine.reported.get("quant"),
        "engine": arm.engine.version or arm.engine.files,
        "template": arm.template_sha256,
    }
    return {factor for factor in INSIDE if not told[factor]}


def servers_look_alike(found: Differences, a: Side, b: Side) -> bool:
    """Both ran on someone else's server, and only a port, a path or a file name tells them apart.

    What neither says of itself is then taken to be the same, or no cause could ever be named.
    """
    if any(side.imported or side.arm.is_managed for side in (a, b)):
        return False
    if found.changes.keys() & INSIDE:
        return False
    urls = a.arm.requested.url, b.arm.requested.url
    hosts = {url and urlsplit(url if "://" in url else f"//{url}").hostname for url in urls}
    return len(hosts) == 1 or hosts <= LOOPBACK


def _compare_builds(
    found: Differences, a: Arm, b: Arm, old: dict[str, str | None], new: dict[str, str | None]
) -> None:
    if _build_content(a) != _build_content(b):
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
        names = [x.weights.quant if x.weights else x.engine.reported.get("quant") for x in (a, b)]
        if all(names):
            differ = str(names[0]).lower() != str(names[1]).lower()
        else:
            differ = "model" not in found.changes and bool(_told_apart(a, b, ["bits_per_weight"]))
        if differ:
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
    """By what a server, or another tool, said."""
    flags = [_flags(arm.requested.launch) for arm in (a, b)]
    if old["engine"] and new["engine"] and old["engine"] != new["engine"]:
        found.add("engine", a.engine.label, b.engine.label)
    elif a.requested.launch and b.requested.launch and flags[0] != flags[1]:
        found.add("engine", a.requested.launch, b.requested.launch)
    routes = ["/v1" if arm.engine.is_ollama_through_v1 else "/api/chat" for arm in (a, b)]
    if a.engine.engine == b.engine.engine and routes[0] != routes[1]:
        found.add("engine", f"{a.engine.label} {routes[0]}", f"{b.engine.label} {routes[1]}")
    hashed = (*OF_MODEL, *OF_QUANT) if a.weights and b.weights else ()
    for key in _told_apart(a, b, list(a.engine.reported)):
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


def _told_apart(a: Arm, b: Arm, keys: Sequence[str]) -> list[str]:
    old, new = a.engine.reported, b.engine.reported
    return [key for key in keys if key in old and key in new and old[key] != new[key]]


def _one_server(a: Side, b: Side) -> bool:
    """Whatever is unknown of it is the same for two arms of one round, and for its rescoring."""
    one, other = a.arm.requested, b.arm.requested
    lineages = [
        {side.record.id, *(side.record.parents if side.record.kind == "rescored" else ())}
        for side in (a, b)
    ]
    if not set.intersection(*lineages):
        return False
    if a.imported or b.imported:
        return one.name == other.name
    return (one.url, one.launch, a.arm.model) == (other.url, other.launch, b.arm.model)


def _build_content(arm: Arm) -> object:
    build = arm.engine
    libraries = sorted((package.name, package.version) for package in build.packages)
    return content_of(build) or build.label, libraries if build.origin == "pypi" else None


def _host_differences(a: Host, b: Host) -> list[str]:
    """The memory that a kernel reports moves a little from boot to boot."""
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


def compare_benchmark(found: Differences, pairing: Pairing, *, rescored: bool) -> None:
    """The suite, the scorer, the judge and the runner. `rescored` if the scoring moved a test."""
    a, b = pairing.a, pairing.b
    old, new = (factors_of(side.record, side.arm) for side in (a, b))
    if pairing.added or pairing.removed:
        found.add("suite", _suites(a), _suites(b), "benchmark")
    if old.get("judge") and new.get("judge") and old["judge"] != new["judge"]:
        found.add("judge", old["judge"], new["judge"], "benchmark")
    edited = (pair for pair in pairing.pairs if pair.a.test != pair.b.test)
    if any(pair.a.test.scoring_sha256 != pair.b.test.scoring_sha256 for pair in edited):
        found.add("scorer", old["scorer"], new["scorer"], "benchmark")
    elif _told_apart(a.arm, b.arm, ["scorer"]):
        was, now = (side.arm.engine.reported["scorer"] for side in (a, b))
        found.add("scorer", was, now, "benchmark")
    if a.imported != b.imported or old["runner"] != new["runner"]:
        was, now = (runner or "another tool" for runner in (old["runner"], new["runner"]))
        unexplained = rescored and not {"scorer", "judge"} & found.changes.keys()
        if a.imported or b.imported:
            found.add("runner", was, now)
        else:
            found.add("runner", was, now, "benchmark" if unexplained else "nothing")


def _suites(side: Side) -> str:
    return ", ".join(
        f"{suite.name}{f' v{suite.version}' if suite.version else ''} "
        f"({count(len(suite.tests), 'test')})"
        for suite in side.record.suites
    )
