"""Which arm to run: in sentences, in a table of scores and costs, and in a chart of the two."""

from collections.abc import Iterator, Mapping, Sequence

from whybench.analysis.answer import MAX_GAP, Answer, Cost, Standing
from whybench.analysis.summary import ArmSummary, RoundSummary
from whybench.reports import vega
from whybench.reports.blocks import Chart, Table
from whybench.reports.wording import UNKNOWN, arm_label, bytes_text, figure
from whybench.units import count, format_bytes, listed

COST_NAMES: dict[Cost, str] = {
    "peak_memory_bytes": "memory",
    "trial_s": "time",
    "completion_tokens": "tokens",
}
AXES: dict[Cost, str] = {
    "peak_memory_bytes": "peak memory, GB",
    "trial_s": "seconds per reply",
    "completion_tokens": "tokens per reply",
}


def answer_sentences(summary: RoundSummary) -> list[str]:
    """Say which arm did best, whether its lead is real, and which arm to run."""
    if not (answer := summary.answer):
        return []
    if not answer.best:
        return ["No arm can be called best: fewer than two were scored on the same tests."]
    arms = {arm.name: arm for arm in summary.arms}
    return [
        _best(answer, arms, summary.status == "complete"),
        _lead(answer, arms),
        *_advice(answer, arms),
        *_fallback(answer, arms),
        *_limits(answer, arms),
    ]


def _names(names: Sequence[str], arms: Mapping[str, ArmSummary]) -> str:
    return listed([arm_label(arms[name]) for name in names], most=3)


def _best(answer: Answer, arms: Mapping[str, ArmSummary], is_complete: bool) -> str:
    tied = [each.arm for each in answer.standings if not each.gap]
    did = ("tied for the best score" if tied[1:] else "scored best") + " so far" * (not is_complete)
    return f"{_names(tied, arms)} {did}: {answer.standings[0].score:.1f} of 100."


def _lead(answer: Answer, arms: Mapping[str, ArmSummary]) -> str:
    tests, (_, second, *others) = count(answer.tests, "test"), answer.standings
    if answer.lead_is_real:
        lead = f"{second.gap:.1f} points{' or more' * bool(others)}"
        return f"Its lead of {lead} is real: over {tests}, that is too much to be luck."
    if not second.gap:
        return f"A tie on {tests} does not show that they are equally good."
    close = [each.arm for each in answer.standings[1:] if not each.is_worse]
    whom = "any other arm" if others and len(close) > len(others) else _names(close, arms)
    return f"Its lead may be luck: {tests} cannot tell it from {whom}. More tests could."


def _advice(answer: Answer, arms: Mapping[str, ArmSummary]) -> Iterator[str]:
    pick = _standing(answer, answer.recommended)
    own, best = arms[pick.arm], arms[answer.standings[0].arm]
    memory = best.peak_memory_bytes
    run = f"Run {arm_label(best)}" + (f", which needs {format_bytes(memory)}" if memory else "")
    if answer.lead_is_real or answer.standings[1].gap > MAX_GAP:
        yield f"{run}."
    elif not answer.costs_compared:
        yield f"{run}. Costs are unknown, so no cheaper arm can be named."
    elif not (answer.saves and pick.gap_interval):
        costs = " or ".join(COST_NAMES[cost] for cost in answer.costs_compared)
        yield f"{run}. No arm with a score close to it saves much {costs}."
    else:
        if pick.gap:
            yield f"If only the score matters, run {arm_label(best)}."
        saving = " against ".join(_amount(arm, answer.saves) for arm in (own, best))
        here = f"{pick.gap:.1f} points lower" if pick.gap else "the same"
        yield (
            f"To save {COST_NAMES[answer.saves]}, run {arm_label(own)} ({saving}). "
            f"It scored {here} here, and could be up to {pick.gap_interval[1]:.0f} points worse "
            "on other tests like these."
        )


def _fallback(answer: Answer, arms: Mapping[str, ArmSummary]) -> Iterator[str]:
    if answer.smaller:
        arm, score = arms[answer.smaller], _standing(answer, answer.smaller).score
        yield (
            f"If that does not fit, the best with less memory is {arm_label(arm)}: "
            f"it scored {score:.1f} in {bytes_text(arm.peak_memory_bytes)}."
        )


def _standing(answer: Answer, arm: str | None) -> Standing:
    return next(each for each in answer.standings if each.arm == arm)


def _amount(arm: ArmSummary, cost: Cost) -> str:
    if cost == "peak_memory_bytes":
        return bytes_text(arm.peak_memory_bytes)
    if cost == "trial_s":
        return f"{figure(arm.trial_s, ',.2f')} s per reply"
    return f"{figure(arm.completion_tokens, ',.0f')} per reply"


def _limits(answer: Answer, arms: Mapping[str, ArmSummary]) -> Iterator[str]:
    best = arms[answer.standings[0].arm]
    if answer.tests < (planned := best.tests_scored + best.tests_left_out):
        yield f"Only {answer.tests:,} of the {planned:,} tests have a score in every compared arm."
    if answer.not_compared:
        yield f"Not compared, for lack of scored tests: {_names(answer.not_compared, arms)}."


def arms_table(summary: RoundSummary) -> Table:
    """List each arm's score and costs, under the number that picks it."""
    arms, answer = summary.arms, summary.answer or Answer()
    verdicts = dict.fromkeys(answer.not_compared, "not compared") | {
        each.arm: "worse" if each.is_worse else "not proven worse" if each.gap else "best"
        for each in answer.standings
    }
    shared = {each.arm: each.score for each in answer.standings}
    if all(figure(shared.get(arm.name, arm.score)) == figure(arm.score) for arm in arms):
        shared = {}
    elsewhere = {arm.name: arm.score_on_shared_tests for arm in arms if not answer.best}
    columns = {
        "Arm": [f"{number}. {arm_label(arm)}" for number, arm in enumerate(arms, 1)],
        "Score": [figure(arm.score) for arm in arms],
        "On shared tests": [figure((shared or elsewhere).get(arm.name)) for arm in arms],
        "Verdict": [verdicts.get(arm.name, UNKNOWN) for arm in arms],
        "Peak memory": [bytes_text(arm.peak_memory_bytes) for arm in arms],
        "Tokens/s": [figure(arm.decode_tokens_per_s, ",.1f") for arm in arms],
        "Tokens/reply": [figure(arm.completion_tokens, ",.0f") for arm in arms],
        "Of them reasoning": [figure(arm.reasoning_tokens or None, ",.0f") for arm in arms],
        "Seconds/reply": [figure(arm.trial_s, ",.2f") for arm in arms],
    }
    for optional in ("On shared tests", "Verdict", "Of them reasoning"):
        if set(columns[optional]) == {UNKNOWN}:
            del columns[optional]
    return Table.of_figures("Score and cost", columns)


def cost_chart(summary: RoundSummary) -> Chart | None:
    """Draw score against the cost that the advice names, or else the one that varies most."""
    if not (answer := summary.answer) or not answer.best:
        return None
    scored = {n: arm for n, arm in enumerate(summary.arms, 1) if arm.score_interval}
    by_cost = {
        cost: known
        for cost in answer.costs_compared
        if (known := {n: value for n, arm in scored.items() if (value := getattr(arm, cost))})
    }
    if not by_cost:
        return None
    spreads = {cost: max(own.values()) / min(own.values()) for cost, own in by_cost.items()}
    named: Cost | None = answer.saves or ("peak_memory_bytes" if answer.smaller else None)
    cost = named if named and named in by_cost else max(spreads, key=spreads.__getitem__)
    unit = 1e9 if cost == "peak_memory_bytes" else 1
    points = [
        {"n": n, "x": by_cost[cost][n] / unit, "y": arm.score, "low": span[0], "high": span[1]}
        for n, arm in scored.items()
        if n in by_cost[cost] and (span := arm.score_interval)
    ]
    x = vega.quantity("x", AXES[cost], axis={"tickCount": 5}, scale={"padding": 14, "domainMin": 0})
    y = vega.quantity("y", "score", scale={"domain": [0, 100]})
    colour = vega.PENS[0].colour
    layers = [
        {
            "mark": {"type": "rule", "color": colour, "opacity": 0.5},
            "encoding": {"y": y | {"field": "low"}, "y2": {"field": "high"}},
        },
        {"mark": {"type": "circle", "color": colour, "size": 300, "opacity": 1}},
        {
            "mark": {"type": "text", "color": "var(--card)", "fontWeight": 600},
            "encoding": {"text": {"field": "n"}},
        },
    ]
    spec = {"width": vega.NARROW, "height": 150, "data": {"values": points}, "layer": layers}
    note = "Up and to the left is better. Numbers are arms, and lines are 95% intervals."
    if missing := len(summary.arms) - len(points):
        note += f" Not drawn, for lack of a score or a cost: {count(missing, 'arm')}."
    return Chart("Score against cost", [spec | {"encoding": {"x": x, "y": y}}], note=note)
