"""What each factor did to the score, by a follow-up that switched them."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import pairwise
from statistics import fmean
from typing import cast

from whybench.analysis.explain.causes import CAUSE, CAUSE_OF_REPLIES, cause, no_noise
from whybench.analysis.explain.common_scoring import SharedTest, tidy
from whybench.analysis.explain.comparison import Comparison, run_command
from whybench.analysis.explain.factor_names import factor_names, with_values
from whybench.analysis.explain.follow_up import FollowUp
from whybench.analysis.explain.score_change import (
    MARGIN,
    PROMISING,
    ScoreChange,
    in_points,
    shows_churn,
)
from whybench.analysis.explain.search import FollowUpSearch
from whybench.analysis.explain.table import FollowUpTable
from whybench.analysis.stats.changes import sign_flip_p
from whybench.analysis.stats.estimates import ALPHA
from whybench.plan.follow_up import Switch
from whybench.records.finding import Evidence, Finding, Verdict
from whybench.units import count, listed


@dataclass(frozen=True)
class _Role:
    """The part that one switch played."""

    verdict: Verdict
    did: str
    evidence: Evidence
    interacts: bool = False
    is_open: bool = False  # more trials are likely to change the verdict


def attribute(score_change: ScoreChange, follow_up: FollowUp) -> list[Finding]:
    """Give each factor's verdict. It needs a table, or a search that has proved something."""
    comparison, table, proof = follow_up.comparison, follow_up.table, follow_up.proof
    roles = _table_roles(score_change, follow_up, table) if table else {}
    held = dict(comparison.ablation.held)
    for switch in comparison.switches:
        if table and switch not in roles:
            held |= dict.fromkeys(comparison.named_in(switch), table.obstacle(switch))
    if proof:
        roles |= _search_roles(roles, follow_up, proof)
    explained = bool(proof) or any(role.verdict == "found" for role in roles.values())
    reproduces = not table or _reproduces(table, score_change)
    # A change that came back has a cause, and one that did not may need the other tests.
    if table and not (explained or held) and (reproduces or table.tests != comparison.shared):
        doubted = [s for s, role in roles.items() if role.verdict != "ruled-out"] or list(roles)
        roles |= {s: replace(roles[s], verdict="undecided", is_open=True) for s in doubted}
    findings = [f for switch, role in roles.items() for f in _findings(follow_up, switch, role)]
    findings += [cannot_switch(comparison, factor, why) for factor, why in held.items()]
    if explained or (reproduces and score_change.real):
        findings.append(no_noise(score_change))
    elif table and not (reproduces or held):
        gone = not score_change.repeatable and all(r.verdict == "ruled-out" for r in roles.values())
        summary = "Not reproduced: when A and B ran again side by side, they did not differ"
        summary += "." if table.exact else " by more than noise."
        verdict: Verdict = "found" if gone else "undecided"
        findings.insert(0, cause("noise", verdict, summary, reproduced=False))
    return sorted(findings, key=lambda finding: finding.verdict == "ruled-out")


def _table_roles(
    score_change: ScoreChange, follow_up: FollowUp, table: FollowUpTable
) -> dict[Switch, _Role]:
    exact, live = table if table.exact else follow_up.tables.get("exact"), follow_up.live
    return {
        switch: _exact_role(exact, switch, score_change, len(live))
        if exact and (table.exact or switch not in live)
        else _noisy_role(table, switch, score_change)
        for switch in follow_up.comparison.switches
        if table.steps(switch)
    }


def _reproduces(table: FollowUpTable, score_change: ScoreChange) -> bool:
    """Say whether fresh A and B differ, or have not run enough to contradict a real change."""
    if not table.has_ends:
        return True
    if table.exact:
        changes = table.reworded(*table.ends)
        return any(changes.values()) if score_change.moved else bool(changes)
    fresh = table.change(*table.ends)
    low, high = fresh.interval()
    is_compatible = low < score_change.estimate.value < high and abs(fresh.value) > MARGIN
    return fresh.p < ALPHA or (score_change.real and not score_change.churn and is_compatible)


def _points(table: FollowUpTable, switch: Switch) -> tuple[dict[str, float], Evidence]:
    """Return what each of its steps did, and the evidence that all roles in a table have."""
    steps = table.steps(switch)
    points = {way: tidy(100 * table.change(*step).value) for way, step in steps.items()}
    return points, {"points": tidy(fmean(points.values())), **cast(Evidence, points)}


def _exact_role(
    table: FollowUpTable, switch: Switch, score_change: ScoreChange, live: int
) -> _Role:
    """Judge a switch by greedy replies. `live` counts the switches that change any."""
    steps = [table.reworded(*step) for step in table.steps(switch).values()]
    moves = [{test.name: change for test, change in step.items() if change} for step in steps]
    moved = list(dict.fromkeys(test for move in moves for test in move))
    reworded = list(dict.fromkeys(test.name for step in steps for test in step))
    points, evidence = _points(table, switch)
    evidence |= {"exact": score_change.exact, "tests": moved, "replies_changed": reworded}
    ran = f"{count(len(table.tests), 'test')} that ran again"
    if not reworded:
        return _Role("ruled-out", f"changed no reply in the {ran}", evidence)
    did = f"changed the reply in {len(reworded)} of the {ran}"
    if not moved:
        return _Role(
            "ruled-out" if score_change.moved else "found", f"{did}, but changed no score", evidence
        )
    if not score_change.churn or any(map(_is_beyond_churn, steps)):
        # Beside a factor that re-rolls replies, the two steps differ by luck.
        interacts = not all(moves) if score_change.churn else moves[0] != moves[-1]
        did = f"{_by(points, interacts)}, in {count(len(moved), 'test')}: {listed(moved)}"
        evidence |= {"beyond_churn": True, "is_break": score_change.exact}  # a judge may err
        return _Role("found", did, evidence, interacts)
    did += ", but their scores moved no more than chance can explain"
    return _Role("found" if live == 1 else "undecided", did, evidence | {"churn": True})


def _is_beyond_churn(changes: Mapping[SharedTest, float]) -> bool:
    weights = [test.weight for test in changes]
    if not shows_churn(changes.values()):
        return abs(sum(test.weight * change for test, change in changes.items())) > MARGIN
    return sign_flip_p(list(changes.values()), weights) < ALPHA / 10  # each switch has two steps


def _noisy_role(table: FollowUpTable, switch: Switch, score_change: ScoreChange) -> _Role:
    switches = [each for each in table.comparison.switches if table.steps(each)]
    effects = {each: table.score(table.contrast(each)) for each in switches}
    effect, alpha = effects.pop(switch), table.alpha / len(switches)
    # Half of the change is what each of two factors shows if they only act together.
    margin = max(MARGIN, abs(score_change.estimate.value) / 3)
    verdict = table.verdict(effect, margin, len(switches))
    points, evidence = _points(table, switch)
    joint = table.score(table.contrast(switch, interaction=True))
    has_partner = len(points) == 2 and any(other.p < alpha for other in effects.values())
    interacts = verdict == "found" and has_partner and joint.p < alpha
    if verdict == "found":
        # If it acted only with a partner, its two steps would be twice its mean effect apart.
        gap = abs(effect.value) * (1 if has_partner else 2)
        is_open = not interacts and not table.is_within(joint, gap)
    else:
        is_open = verdict == "undecided" and effect.p < PROMISING and abs(effect.value) > MARGIN
    low, high = in_points(effect.interval())
    did = f"{_by(points, interacts)} (95% interval {low:+.1f} to {high:+.1f})"
    evidence |= {"exact": False, "interval": [low, high], "margin": tidy(100 * margin)}
    return _Role(verdict, did, evidence, interacts, is_open)


def _by(points: Mapping[str, float], interacts: bool) -> str:
    if interacts:
        return (
            f"moved the score by {points['in']:+.1f} points on its own, and by "
            f"{points['out']:+.1f} together with the other changes"
        )
    return f"moved the score by {fmean(points.values()):+.1f} points"


def _search_roles(
    roles: Mapping[Switch, _Role], follow_up: FollowUp, search: FollowUpSearch
) -> dict[Switch, _Role]:
    """Return the roles in which the search knows more than the tables."""
    ablation, suspects, found = follow_up.comparison.ablation, follow_up.suspects, {}
    is_tabled = "table" in follow_up.tables
    # Only a table can say how two causes combine.
    has_partner = any(r.verdict == "found" and s not in suspects for s, r in roles.items())
    for switch, step in zip(ablation.switches, pairwise(ablation.chain()), strict=True):
        if switch in suspects:
            has_role = is_tabled and switch in roles
            if not (has_role and (suspects[1:] or roles[switch].verdict == "found")):
                role = _suspect_role(search, len(suspects))
                found[switch] = replace(role, is_open=role.is_open or (is_tabled and has_partner))
        elif switch not in roles and (same := search.same_replies(*step)):
            found[switch] = _Role("ruled-out", f"changed no reply in {same} new runs", {})
        elif switch not in roles:
            did = "showed no effect, but it needs more runs to be ruled out"
            found[switch] = _Role("undecided", did, {})
    return found


def _suspect_role(search: FollowUpSearch, suspects: int) -> _Role:
    changes = search.changes(*search.step)
    points = tidy(100 * sum(test.weight * change for test, change in changes.items()))
    carriers = sorted(changes, key=lambda test: -points * test.weight * changes[test])
    names = [test.name for test in carriers if points * changes[test] > 0]
    trials = 2 * len(search.on(*search.step))
    evidence: Evidence = {"points": points, "tests": names, "trials": trials, "exact": False}
    did = f"moved the score by {points:+.1f} points, mostly in {listed(names)} "
    did += f"({trials} new trials of {count(len(changes), 'test')})"
    if suspects > 1:
        did = f"is one of {suspects} changes that together {did}"
        return _Role("undecided", did, evidence, is_open=True)
    return _Role("found", did, evidence | {"beyond_churn": True})


def _findings(follow_up: FollowUp, switch: Switch, role: _Role) -> list[Finding]:
    comparison = follow_up.comparison
    factors, verdict = comparison.named_in(switch), role.verdict
    what = with_values(comparison.differences, factors)
    if set(switch) & set(comparison.differences.unknown):
        what += ", including whatever its server had loaded,"
    heading = {"found": CAUSE, "ruled-out": "Not the cause", "undecided": "Undecided"}[verdict]
    if role.interacts:
        heading = "Cause, with another change"
    elif verdict == "found" and role.evidence.get("churn"):
        heading = CAUSE_OF_REPLIES
    summary = f"{heading}: {what} {role.did}."
    if verdict == "found" and factors[1:]:
        verdict = "confounded"
        summary = f"Confounded: {factor_names(factors)} can only change together. They {role.did}."
    evidence = role.evidence.copy()
    evidence |= {"interaction": role.interacts, "follow_up": follow_up.record.id}
    again = run_command(comparison) if role.is_open else None
    return [cause(factor, verdict, summary, again, **evidence) for factor in factors]


def cannot_switch(comparison: Comparison, factor: str, reason: str) -> Finding:
    what = with_values(comparison.differences, [factor])
    summary = f"Confounded: whybench cannot test {what} separately: {reason.rstrip('.')}."
    return cause(factor, "confounded", summary, reason=reason)
