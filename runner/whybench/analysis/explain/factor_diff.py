"""Every factor in which two sides differ, and those that may differ unseen."""

from urllib.parse import urlsplit

from whybench.analysis.core.differences import Differences, compare_setups, reported_differently
from whybench.analysis.core.factors import UNNAMED, factors_of
from whybench.analysis.explain.pairing import Pairing
from whybench.analysis.explain.request_diff import compare_asking
from whybench.analysis.explain.sides import Side
from whybench.records.round import Arm
from whybench.units import count

INSIDE = ("model", "quant", "engine", "template")  # of a server
LOOPBACK = {"localhost", "127.0.0.1", "::1"}


def find_differences(pairing: Pairing, *, rescored: bool, reread: bool) -> Differences:
    """Compare every factor of two sides.

    `rescored` says that the scoring moved a test, and `reread` that whybench's own rules did.
    """
    a, b = pairing.a, pairing.b
    found = compare_setups(a.placed, b.placed)
    if not (a.arm.is_managed and b.arm.is_managed) and not _one_server(a, b):
        untold = _untold(a.arm) | _untold(b.arm)
        if a.arm.engine.reported.get("digest", 0) == b.arm.engine.reported.get("digest"):
            untold -= {"model", "quant"}
        found.unknown += [n for n in INSIDE if n in untold and n not in found.changes]
    if reread:  # an edit of the tests' own scorers takes its place
        was, now = (f"rules {(side.record.rules_sha256 or 'unrecorded')[:12]}" for side in (a, b))
        found.add("scorer", was, now, "benchmark")
    compare_benchmark(found, pairing, rescored=rescored)
    compare_asking(found, pairing)
    return found


def _untold(arm: Arm) -> set[str]:
    told = {
        "model": arm.model not in UNNAMED,
        "quant": arm.quant,
        "engine": arm.engine.version or arm.engine.files,
        "template": arm.template_sha256,
    }
    return {factor for factor in INSIDE if not told[factor]}


def servers_look_alike(found: Differences, a: Side, b: Side) -> bool:
    """Say whether two attached servers differ only in a port, a path or a file name.

    What neither says of itself is then taken to be the same, or no cause could ever be named.
    """
    if any(side.imported or side.arm.is_managed for side in (a, b)):
        return False
    if found.changes.keys() & INSIDE:
        return False
    urls = a.arm.requested.url, b.arm.requested.url
    hosts = {url and urlsplit(url if "://" in url else f"//{url}").hostname for url in urls}
    return len(hosts) == 1 or hosts <= LOOPBACK


def _one_server(a: Side, b: Side) -> bool:
    """Say whether both used one server: two arms of one round, or a round and its rescoring."""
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


def compare_benchmark(found: Differences, pairing: Pairing, *, rescored: bool) -> None:
    """Compare suite, scorer, judge and runner. `rescored` says that the scoring moved a test."""
    a, b = pairing.a, pairing.b
    old, new = (factors_of(side.record, side.arm) for side in (a, b))
    if pairing.added or pairing.removed:
        found.add("suite", _suites(a), _suites(b), "benchmark")
    if old.get("judge") and new.get("judge") and old["judge"] != new["judge"]:
        found.add("judge", old["judge"], new["judge"], "benchmark")
    edited = (pair for pair in pairing.pairs if pair.a.test != pair.b.test)
    if any(pair.a.test.scoring_sha256 != pair.b.test.scoring_sha256 for pair in edited):
        found.add("scorer", old["scorer"], new["scorer"], "benchmark")
    elif reported_differently(a.arm, b.arm, ["scorer"]):
        was, now = (side.arm.engine.reported["scorer"] for side in (a, b))
        found.add("scorer", was, now, "benchmark")
    _compare_graders(found, a, b, rescored=rescored, same_runner=old["runner"] == new["runner"])
    if old["runner"] != new["runner"]:
        was, now = (runner or "another tool" for runner in (old["runner"], new["runner"]))
        unexplained = rescored and not {"scorer", "judge"} & found.changes.keys()
        if a.imported or b.imported:
            found.add("runner", was, now)
        else:
            found.add("runner", was, now, "benchmark" if unexplained else "nothing")


def _compare_graders(
    found: Differences, a: Side, b: Side, *, rescored: bool, same_runner: bool
) -> None:
    """Add the grades that a person gave, with `grade` or by editing an export."""
    graders = _graders(a), _graders(b)
    if graders[0] != graders[1] or (rescored and any(graders)):
        was, now = (grader or "automatic grades" for grader in graders)
        now += ", graded again" * (was == now)
        if not found.blame(["scorer"], "grader", was, now):
            found.add("scorer", was, now, "benchmark")
    elif rescored and same_runner and a.imported != b.imported and "scorer" not in found.changes:
        was, now = ("the table's grades" if x.imported else "its own grades" for x in (a, b))
        found.add("scorer", was, now, "benchmark")


def _graders(side: Side) -> str | None:
    graded = sum(bool(trial.scorer_grade) for trial in side.trials)
    return f"a person's grades for {count(graded, 'trial')}" if graded else None


def _suites(side: Side) -> str:
    return ", ".join(
        f"{suite.name}{f' v{suite.version}' if suite.version else ''} "
        f"({count(len(suite.tests), 'test')})"
        for suite in side.record.suites
    )
