"""Whether the order changed what the model replied, word for word."""

from collections import Counter
from collections.abc import Callable, Hashable, Sequence
from itertools import groupby
from operator import attrgetter

from more_itertools import map_reduce

from whybench.analysis.core.replies import replies_of, reply_of
from whybench.analysis.order.study import EITHER_CAUSE, MIN_ORDERS, OrderedTrial, Study
from whybench.records.finding import Command, Evidence, Finding, Verdict
from whybench.records.round import Trial
from whybench.units import count, listed

Group = list[OrderedTrial]  # of one test and one sampler seed, so meant to give one reply


def reply_findings(study: Study) -> list[Finding]:
    """Say whether position, or the order as such, and carry-over changed the replies."""
    replied = (run for run in study.runs if run.trial.has_reply)
    groups = map_reduce(replied, lambda run: (run.test, _seed(study, run.trial)))
    compared = [runs for runs in groups.values() if len({run.sequence for run in runs}) > 1]
    findings = _compare(study, compared) if compared else _never_compared(study)
    return _with_cache_named(study, findings)


def _never_compared(study: Study) -> list[Finding]:
    if study.orders > 1 and not study.is_repeatable:
        summary = (
            "Each test order used different sampling seeds, so their replies cannot be compared."
        )
        return study.both("reply", "undecided", summary)
    summary = "The tests ran in only one order, so this round cannot show whether order matters."
    return study.both("reply", "confounded", summary)


def _compare(study: Study, compared: Sequence[Group]) -> list[Finding]:
    tests = len({runs[0].test for runs in compared})
    orders = max(len({run.sequence for run in runs}) for runs in compared)
    varying = [runs for runs in compared if len(replies_of(run.trial for run in runs)) > 1]
    differing = [study.name(test) for test in sorted({runs[0].test for runs in varying})]
    evidence: Evidence = {"tests": tests, "orders": orders, "differing": differing}
    if not varying:
        summary = f"The test order changed no reply ({count(tests, 'test')}, {orders} orders)."
        return study.both("reply", "ruled-out", summary, **evidence)
    seen = f"Replies changed with the test order in {len(differing)} of {count(tests, 'test')} "
    seen += f"({listed(differing)})"

    def verdicts(
        position: Verdict, carry_over: Verdict, end: str, command: Command | None
    ) -> list[Finding]:
        first, second = study.both("reply", position, seen + end, command, **evidence)
        return [first, second.but(verdict=carry_over)]

    if not _depends_only_on(attrgetter("history"), compared):
        end = ". They also change when the order stays the same, so it may not be the cause."
        return verdicts("undecided", "undecided", end, None)
    after = study.is_full and all(map(_follows_the_predecessor, varying))
    at = study.is_full and all(map(_follows_the_position, varying))
    if after != at and study.orders >= MIN_ORDERS:
        if after:
            return verdicts(
                "ruled-out", "found", ". The reply depends on the test that ran before.", None
            )
        return verdicts("found", "ruled-out", ". The reply depends on the test's position.", None)
    if any(len(runs) > len({run.sequence for run in runs}) for runs in varying):
        end = ". The same order gave the same replies again, so the order is the cause."
        position, carry_over = verdicts("found", "confounded", end, None)
        summary = f"A test's reply depends on {EITHER_CAUSE}. This round cannot tell which."
        command = None if study.is_full or study.record.design.suspect else study.balanced()
        return [position, carry_over.but(summary=summary, next=command)]
    design = study.record.design
    again = ",".join(dict.fromkeys([*design.orders, "fixed"]))
    command = study.again(
        "--order", again, "--repeats", max(2, design.repeats), *_pinned_seed(study)
    )
    end = ". Each order ran only once, so this may be noise."
    return verdicts("undecided", "undecided", end, command)


def _follows_the_predecessor(runs: Group) -> bool:
    ((usual, _),) = Counter(reply_of(run.trial) for run in runs).most_common(1)
    before = {run.predecessor for run in runs if reply_of(run.trial) != usual}
    return _is_decided_by(
        attrgetter("predecessor"), runs, is_simple=len(before) == 1 and before != {None}
    )


def _follows_the_position(runs: Group) -> bool:
    position = attrgetter("position")
    replies = [reply_of(run.trial) for run in sorted(runs, key=position)]
    is_ordered = len(list(groupby(replies))) == len(set(replies))  # no reply ever comes back
    return _is_decided_by(position, runs, is_simple=is_ordered and len(set(replies)) == 2)


def _is_decided_by(
    key: Callable[[OrderedTrial], Hashable], runs: Group, *, is_simple: bool
) -> bool:
    """Say whether the key decides the reply. If untested across sequences, it must be simple."""
    sequences = Counter(value for value, _ in {(key(run), run.sequence) for run in runs})
    is_repeated = min(Counter(map(key, runs)).values()) > 1
    is_tested = min(sequences.values()) > 1 or (is_simple and is_repeated)
    return is_tested and _depends_only_on(key, [runs])


def _depends_only_on(key: Callable[[OrderedTrial], Hashable], groups: Sequence[Group]) -> bool:
    return all(
        len({(key(run), reply_of(run.trial)) for run in runs}) == len({key(run) for run in runs})
        for runs in groups
    )


def _with_cache_named(study: Study, findings: list[Finding]) -> list[Finding]:
    """Name the prompt cache, where one prompt got different replies and was partly cached."""
    if not any(trial.cached_tokens for trial in study.trials):
        return findings
    prompts = {key: test.shown_sha256 for key, test in zip(study.keys, study.tests, strict=True)}
    replied = (trial for trial in study.trials if trial.has_reply)
    groups = map_reduce(replied, lambda trial: (prompts[trial.test_key], _seed(study, trial)))
    varying = (own for own in groups.values() if len(replies_of(own)) > 1)
    cached = ({trial.cached_tokens or 0 for trial in own} for own in varying)
    if not (amounts := max((each for each in cached if any(each)), key=len, default=None)):
        return findings
    first, second = findings
    low, high = min(amounts), max(amounts)
    tokens = f"{low:,} to {high:,}" if low < high else f"{high:,}"
    summary = f"{first.summary} The prompt cache may be changing replies: one prompt got different "
    summary += f"ones, with {tokens} of its tokens cached."
    is_off = not study.arm.sent.prompt_cache  # and the server used its cache all the same
    without = None if is_off else study.again("--set", "prompt_cache=false")
    evidence = first.evidence | {"candidate": "settings.prompt_cache"}
    if second.summary == first.summary:
        second = second.but(summary=summary)
    return [first.but(summary=summary, evidence=evidence, next=first.next or without), second]


def _pinned_seed(study: Study) -> list[str]:
    return [] if study.is_repeatable else ["--set", "sampler_seed=1"]


def _seed(study: Study, trial: Trial) -> int | None:
    return None if study.is_repeatable else trial.sampler_seed or trial.repeat
