"""What protocol.harness=lm-eval cannot ask, and what it would leave unused."""

from collections.abc import Iterator, Sequence

from whybench.chat.lm_eval import TASKS, task_for
from whybench.errors import BadInput
from whybench.records.round import ArmSpec
from whybench.records.settings import PROMPT_SETTINGS, Protocol
from whybench.records.suite import Suite
from whybench.units import listed

LM_EVAL = Protocol().but(harness="lm-eval")
_USED = ("harness", "few_shot", "extraction")


def check_harness(arms: Sequence[ArmSpec], suites: Sequence[Suite]) -> None:
    """Refuse a suite that would be asked in our own way under lm-eval's name."""
    shots = [arm.protocol.few_shot for arm in arms if arm.protocol.harness == "lm-eval"]
    for suite in suites if shots else ():
        shown = [*suite.tests, *(suite.examples if max(shots) else ())]
        if odd := next((t for t in shown if not (t.measure or task_for(t, LM_EVAL))), None):
            raise BadInput(
                f"protocol.harness=lm-eval cannot ask '{odd.id}' of {suite.name}.",
                f"It asks {listed(list(TASKS), most=len(TASKS))} as they are published: with no "
                "'fields', 'template' or --contamination. Run other suites in a round of their "
                "own.",
            )


def harness_warnings(arms: Sequence[ArmSpec], suites: Sequence[Suite]) -> Iterator[str]:
    own = [arm for arm in arms if arm.protocol.harness == "lm-eval"]
    unused = [f"protocol.{key}" for arm in own for key in arm.protocol.given() if key not in _USED]
    templated = (*PROMPT_SETTINGS, "chat_template")
    unused += [key for arm in own for key in arm.settings.given() if key in templated]
    if unused:
        yield f"lm-eval's prompts are fixed plain text, without {listed([*dict.fromkeys(unused)])}."
    if own and not any(arm.protocol.few_shot for arm in own):
        for task in filter(None, (task_for(suite.tests[0], LM_EVAL) for suite in suites)):
            if number := task.usual_examples:
                yield (
                    f"lm-eval's {task.name} has {number} examples by default, and this round none. "
                    f"To match it, add --set protocol.few_shot={number}."
                )
