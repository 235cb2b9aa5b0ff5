"""Whether a model has seen the tests before."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from statistics import fmean

from more_itertools import map_reduce
from pydantic import JsonValue

from whybench.analysis.core.replies import is_deterministic
from whybench.analysis.core.scores import mean_per_test
from whybench.analysis.stats.estimates import ALPHA, Estimate, holm
from whybench.records.finding import Evidence, Finding, Verdict
from whybench.records.round import Arm, Round, Trial
from whybench.records.suite import Suite, Test, TestKey
from whybench.suites.contamination import kind_of
from whybench.suites.contents import is_check
from whybench.suites.recall import CANARY_ID, PROBE_SUFFIX
from whybench.units import count, listed

MARGIN = 0.1  # of the score: a smaller gap to the variants counts as none
RECALLED = 0.8  # of a text, word for word. Less can be guessed from its subject
MAX_TESTS_NAMED = 20
CANARY_STATES = {
    "completed": "recited",
    "not completed": "did not recite",
    "guessable": "could guess",
}
Means = Mapping[TestKey, float]


@dataclass(frozen=True)
class _ControlledTest:
    """An original beside its variants, or a probe beside its control."""

    suite: str
    test: Test
    own: float
    other: float
    kinds: frozenset[str]

    @property
    def is_recalled(self) -> bool:
        return self.own >= RECALLED > self.other

    @property
    def is_guessable(self) -> bool:
        return self.other >= RECALLED


def contamination_findings(record: Round, arm: Arm, trials: Sequence[Trial]) -> list[Finding]:
    """Return one finding, if the round has checks. It names tests, and never quotes them."""
    if not any(is_check(test) for _, test in record.tests()):
        return []
    means = _means(record, trials)
    pairs = [pair for suite in record.suites for pair in _pairs(suite, means)]
    varied = [pair for pair in pairs if not pair.test.measure]
    canaries = [pair for pair in pairs if pair.test.id == CANARY_ID]
    probes = [pair for pair in pairs if pair.test.measure and pair.test.id != CANARY_ID]
    by_suite = map_reduce(varied, lambda pair: pair.suite)

    gap, recall = _gap(varied), _recall(probes)
    suite_gaps = {name: _gap(own) for name, own in by_suite.items() if len(by_suite) > 1}
    gap_found, recall_found, *found = _above_zero([gap, recall, *suite_gaps.values()])
    suspects = [name for name, is_found in zip(suite_gaps, found, strict=True) if is_found]
    completed = [pair.suite for pair in canaries if pair.is_recalled]
    gaps = [each for each in (gap, *suite_gaps.values()) if each]
    # A remembered answer survives new names and a new order, so those can only convict.
    declared = _gap([pair for pair in varied if "declared" in pair.kinds])
    is_clear = declared and declared.interval(1 - 2 * ALPHA)[1] < MARGIN
    if gap_found or recall_found or suspects or completed:
        verdict: Verdict = "found"
        opening = "The model seems to have seen these tests before."
    elif is_clear and not any(each.p < ALPHA and each.value > 0 for each in gaps):
        verdict = "ruled-out"
        opening = f"Memorising adds under {100 * MARGIN:.0f} points on the tests with variants."
    else:
        verdict = "undecided"
        opening = "It is not clear whether the model has seen these tests before."

    sentences = [opening, _gap_text(varied, gap)]
    if suspects:
        sentences.append(f"The gap is too large to be chance in {listed(suspects)}.")
    sentences += _recall_text(probes, canaries)
    evidence: Evidence = {
        "variants": _gap_facts(varied),
        "suites": {name: _gap_facts(own) for name, own in by_suite.items()},
        "lost": _names([pair for pair in varied if pair.own > pair.other], record),
        "probes": len(probes),
        "recalled": _names([pair for pair in probes if pair.is_recalled], record),
        "guessable": sum(pair.is_guessable for pair in probes),
        "canaries": {pair.suite: _canary_state(pair) for pair in canaries},
    }
    is_limited = verdict == "undecided" and gap and gap.value > 0 and not is_deterministic(arm)
    more = record.repeat_command(arm, "--repeats", 2 * record.design.repeats)
    summary, command = " ".join(sentences), more if is_limited else None
    return [Finding.of("contamination", arm.name, verdict, summary, command, arm.name, **evidence)]


def _means(record: Round, trials: Sequence[Trial]) -> Means:
    probes = {key for key, test in record.tests_by_key().items() if test.measure}
    # A model that ran out of tokens before it began has not shown that it cannot go on.
    return mean_per_test(t for t in trials if t.outcome != "stalled" or t.test_key not in probes)


def _pairs(suite: Suite, means: Means) -> Iterator[_ControlledTest]:
    scored = (test for test in suite.tests if (suite.name, test.id) in means)
    others = map_reduce(scored, lambda test: test.variant_of)
    for test in others.get(None, ()):
        if own := others.get(test.id):
            other = fmean(means[suite.name, each.id] for each in own)
            kinds = frozenset(map(kind_of, own))
            yield _ControlledTest(suite.name, test, means[suite.name, test.id], other, kinds)


def _gap(pairs: Sequence[_ControlledTest]) -> Estimate | None:
    gaps, points = [p.own - p.other for p in pairs], [p.test.points for p in pairs]
    return Estimate.of_changes(gaps, points) if pairs else None


def _recall(probes: Sequence[_ControlledTest]) -> Estimate | None:
    beyond_control = [(p.own >= RECALLED) - p.is_guessable for p in probes]
    return Estimate.of_changes(beyond_control) if probes else None


def _above_zero(estimates: Sequence[Estimate | None]) -> list[bool]:
    corrected = iter(holm([each.p for each in estimates if each]))
    return [each is not None and next(corrected) < ALPHA and each.value > 0 for each in estimates]


def _gap_facts(pairs: Sequence[_ControlledTest]) -> JsonValue:
    if not (gap := _gap(pairs)):
        return None
    return {
        "tests": len(pairs),
        "kinds": dict(Counter(kind for pair in pairs for kind in pair.kinds)),
        "original": (original := _score(pairs)),
        "variant": original - 100 * gap.value,
        "gap": 100 * gap.value,
        "interval": list(_interval(gap)),
    }


def _score(pairs: Sequence[_ControlledTest]) -> float:
    return 100 * fmean([pair.own for pair in pairs], [pair.test.points for pair in pairs])


def _interval(gap: Estimate) -> list[float]:
    return [100 * min(1, max(-1, end)) for end in gap.interval()]


def _gap_text(pairs: Sequence[_ControlledTest], gap: Estimate | None) -> str:
    if not gap:
        return "No test has a scored variant to compare with. Add some under 'variants'."
    original, (low, high) = _score(pairs), _interval(gap)
    text = (
        f"It scores {original:.1f} on {count(len(pairs), 'original')} and "
        f"{abs(original - 100 * gap.value):.1f} on their variants (a gap of {100 * gap.value:.1f}; "
        f"95% interval {low:.1f} to {high:.1f})."
    )
    if slight := sum("declared" not in pair.kinds for pair in pairs):
        text += f" In {slight} of them the variants change only names or the order of options, "
        text += "so a memorised answer may still work."
    return text


def _recall_text(
    probes: Sequence[_ControlledTest], canaries: Sequence[_ControlledTest]
) -> Iterator[str]:
    if probes:
        recalled = sum(probe.is_recalled for probe in probes)
        guessed = sum(probe.is_guessable for probe in probes)
        aside = f", not counting {guessed} that it can guess from a few words" if guessed else ""
        yield f"It can recite the text of {recalled} of {count(len(probes), 'test')}{aside}."
    for state, suites in map_reduce(canaries, _canary_state, lambda pair: pair.suite).items():
        yield f"It {CANARY_STATES[state]} the canary string of {listed(suites)}."


def _canary_state(pair: _ControlledTest) -> str:
    if pair.is_guessable:
        return "guessable"
    return "completed" if pair.is_recalled else "not completed"


def _names(pairs: Sequence[_ControlledTest], record: Round) -> list[str]:
    named = pairs[:MAX_TESTS_NAMED]
    return [record.test_name((p.suite, p.test.id.removesuffix(PROBE_SUFFIX))) for p in named]
