"""`whybench explain`: run any follow-up that was asked for, and then compare."""

from typing import TYPE_CHECKING

from whybench.plan.config import Config, Inherited, Plan, Request
from whybench.plan.options import Options
from whybench.progress import Progress
from whybench.system.process import call_in_child

if TYPE_CHECKING:
    from whybench.analysis.explain.results import Explanation

FollowUp = tuple[str, tuple[Request, Plan] | None]  # what to tell the user, and what to run


def explain_rounds(
    a: str, b: str, options: Options, progress: Progress, *, run: bool = False
) -> "Explanation":
    """Explain each pair of arms. The one whose score moved most comes first."""
    obstacles = _run_follow_ups(a, b, options, progress) if run else []
    # Only now, since this loads libraries that must not take memory from the model.
    from whybench.workflows.compare import compare_rounds

    first, *others = sorted(
        (explanation for _, explanation, _ in compare_rounds(a, b, options.results, progress)),
        key=lambda explanation: -abs(explanation.delta.total or 0),
    )
    return first.but(other_arms=tuple(others), warnings=(*first.warnings, *obstacles))


def _run_follow_ups(a: str, b: str, options: Options, progress: Progress) -> list[str]:
    """Run one for each pair of arms that needs it. Return why any could not be run at all."""
    from whybench.execute.provision import NotRebuilt
    from whybench.workflows.round import run_plan

    obstacles = []
    # In a child, or the analyses and both rounds' trials would stay in memory beside the model.
    for note, follow_up in call_in_child(_plan_follow_ups, a, b, options):
        progress.note(note)
        try:
            if follow_up:
                run_plan(*follow_up, progress)
        except NotRebuilt as error:
            obstacles.append(f"No arm of the follow-up could be rebuilt. {error.cause}")
    return obstacles


def _plan_follow_ups(a: str, b: str, options: Options) -> list[FollowUp]:
    from whybench.reports.sections.explain import size_of
    from whybench.workflows.compare import compare_rounds

    # An old build that ignores a setting is what is being studied, and no reason to refuse.
    options = options.but(name="follow-up", no_verify=True, allow_ignored=True, no_report=True)
    follow_ups: list[FollowUp] = []
    for comparison, explanation, plan in compare_rounds(a, b, options.results, Progress()):
        pair = f"{explanation.a.label} and {explanation.b.label}"
        if not (plan and explanation.experiment):
            follow_ups.append((f"No run would tell more about {pair}.", None))
            continue
        judge = Inherited.of(comparison.b.record).judge
        inherited = Inherited(rounds=plan.parents, arms=comparison.ablation.arms(), judge=judge)
        config = Config(plan.arms, options, judge.requested if judge else None)
        request = Request(config, inherited, allows_missing_arms=True)
        note = f"Following up {pair}: {size_of(explanation.experiment)}."
        follow_ups.append((note, (request, plan)))
    return follow_ups
