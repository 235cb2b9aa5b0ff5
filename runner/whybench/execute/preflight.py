"""Starting each arm before the round, to settle once what engines would otherwise choose anew."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from whybench.engines import unused_hardware
from whybench.errors import BadInput, Untrusted, WhybenchError
from whybench.execute.context_size import UNKNOWN_WINDOW, context_needed, haystack_window
from whybench.execute.engine_start import (
    RunnableArm,
    require_answer,
    start_engine,
    with_token_limit,
)
from whybench.execute.first_start import QUESTION, ProvisionedArm, start_first_time
from whybench.progress import Progress
from whybench.records.arm_labels import arm_labels
from whybench.records.round import Arm, ArmSpec, Host
from whybench.records.settings import Settings
from whybench.records.suite import Suite, Test
from whybench.suites.contents import with_tests
from whybench.suites.haystacks import fill

REASONING_TOKENS = 16_384
SPARE = 0.97  # for other arms' templates and tokenizers


@dataclass
class _Family:
    """Arms that differ only in their protocol, and so are surveyed once."""

    subject: ProvisionedArm
    specs: list[ArmSpec]
    arm: Arm
    longest_prompt: int = 0
    reasons: bool = False
    launched_with: Settings | None = None
    error: WhybenchError | None = None

    @property
    def arms(self) -> list[Arm]:
        return [self.arm.but(requested=spec) for spec in self.specs]


def run_preflight(
    subjects: Sequence[ProvisionedArm],
    suites: Sequence[Suite],
    host: Host,
    log: Path,
    progress: Progress,
    *,
    others_reason: bool = False,  # arms of the same round that are surveyed elsewhere
) -> list[RunnableArm]:
    """Start and size each arm. One that will not load gets its `failure`, unless none will."""
    families = _families(subjects)
    labels = arm_labels(tuple(subject.spec.name for subject in subjects))
    tests = [test for suite in suites for test in suite.tests]

    def for_each(label: str, work: Callable[[_Family], None]) -> None:
        for family in (family for family in families if not family.error):
            of = f" of {labels[family.subject.spec.name]}" if families[1:] else ""
            try:
                with progress.step(f"{label}{of}"):
                    work(family)
            except WhybenchError as error:
                _give_up(family, error, families)
                progress.warn(f"The round goes on without {labels[family.arm.name]}. {error}")

    def look(family: _Family) -> None:
        seen = start_first_time(family.subject, family.specs, suites, log, progress)
        family.arm, family.reasons, family.specs = seen.arm, seen.reasons, list(seen.specs)
        family.longest_prompt, family.launched_with = seen.longest_prompt, seen.launched_with

    def settle(family: _Family) -> None:
        family.arm = family.arm.but(reasoning_tokens=allowance)
        if family.subject.weights:
            context = max(context_needed(arm, tests, family.longest_prompt) for arm in family.arms)
            family.arm = _settle_launch(family, context, log, progress)
            _check_offload(family.arm, host, progress)
            for warning in unused_hardware(family.arm, host):
                progress.warn(warning)
        _check_room(family, tests, progress)

    for_each("Counting the prompt tokens", look)
    # A larger budget for some arms would be a second difference between them.
    reasons = others_reason or any(family.reasons for family in families)
    budgets = [subject.spec.settings.reasoning_budget or 0 for subject in subjects]
    allowance = max(REASONING_TOKENS, *budgets) if reasons else 0
    for_each("Choosing the context size and GPU layers", settle)
    if allowance and not all(family.arm.sent.max_tokens for family in families):
        progress.note(
            f"The model reasons, so each reply gets {allowance:,} extra tokens to think in."
        )
    arms = {arm.name: arm for family in families for arm in family.arms}
    return [RunnableArm(arms[s.spec.name], s.engine, s.load, s.max_silence_s) for s in subjects]


def _families(subjects: Sequence[ProvisionedArm]) -> list[_Family]:
    families: dict[str, _Family] = {}
    for subject in subjects:
        key = subject.spec.for_engine.model_dump_json()
        families.setdefault(key, _Family(subject, [], subject.as_arm())).specs.append(subject.spec)
    return list(families.values())


def _give_up(family: _Family, error: WhybenchError, families: Sequence[_Family]) -> None:
    family.error = error
    mistyped = isinstance(error, BadInput) and not family.subject.weights
    if isinstance(error, Untrusted) or mistyped or all(other.error for other in families):
        raise error
    family.arm = family.arm.but(failure=error.cause)


def _settle_launch(family: _Family, context: int, log: Path, progress: Progress) -> Arm:
    subject, arm = family.subject, family.arm
    sent = subject.launch_settings(arm.sent, context)
    if sent == family.launched_with:  # as when the context is given: another load shows nothing new
        return arm.but(sent=sent)
    with subject.engine.start(subject.load, sent, log) as server:
        require_answer(server.ask(server.body(QUESTION, with_token_limit(sent, 1))))
        for warning in server.warnings:
            progress.warn(warning)
        return arm.but(sent=sent, effective=server.read_sampler() | server.effective)


def _check_offload(arm: Arm, host: Host, progress: Progress) -> None:
    if host.accelerator == "cpu" or arm.requested.settings.gpu_layers == 0:
        return
    offloaded, layers = arm.effective.get("gpu_layers"), arm.effective.get("layers")
    if not offloaded:
        doing = "runs" if offloaded == 0 else "does not say where it runs, and may run"
        raise Untrusted(
            f"This host has a GPU, but {arm.engine.label} {doing} the model on the CPU.",
            "Free the GPU's memory or use a build for it. To use the CPU, add --set gpu_layers=0.",
        )
    if offloaded != layers and arm.requested.settings.gpu_layers is None:
        progress.warn(f"Only {offloaded} of {layers} layers fit on the GPU, which will be slow.")
    elif arm.effective.get("tensors_on_cpu"):
        progress.warn(
            f"Part of {arm.model} stays on the CPU, as a mixture's experts do when the GPU has no "
            "room for them. That will be slow. A smaller quant or context may fit."
        )


def _check_room(family: _Family, tests: Sequence[Test], progress: Progress) -> None:
    arm, context = family.arm, family.arm.effective.get("context")
    if not isinstance(context, int):
        return
    if family.longest_prompt >= context:
        if any(spec.protocol.truncation == "refuse" for spec in family.specs):
            progress.warn(
                f"The longest prompt has {family.longest_prompt:,} tokens, and the context holds "
                f"{context:,}. Tests that do not fit will be left out of the score."
            )
    elif family.longest_prompt + min(arm.budget(test) for test in tests) > context:
        can_raise = "context" in arm.spelling
        progress.warn(
            f"The context of {context:,} tokens may fill up before a reply reaches max_tokens."
            + " Raise it with --set context=N." * can_raise
        )


def with_long_prompts(
    subjects: Sequence[ProvisionedArm],
    suites: Sequence[Suite],
    host: Host,
    log: Path,
    progress: Progress,
) -> list[Suite]:
    haystacks = [test.haystack for suite in suites for test in suite.tests if _is_unfilled(test)]
    if not haystacks:
        return list(suites)
    with progress.step("Building the long prompts"):
        runnables = [
            runnable
            for runnable in run_preflight(subjects, suites, host, log, Progress())
            if not runnable.arm.failure
        ]
        windows = [haystack_window(runnable.arm) for runnable in runnables]
        if None in windows and any(each and not each.tokens for each in haystacks):
            progress.warn(
                f"The server does not say how much context it has, so {UNKNOWN_WINDOW:,} tokens "
                "are assumed. If it has more, say so with --set context=N."
            )
        window = int(SPARE * min(window or UNKNOWN_WINDOW for window in windows))
        with start_engine(runnables[0], log) as server:

            def filled(test: Test) -> Test:
                def count_tokens(prompt: str) -> int:
                    whole = f"{test.system}\n\n{prompt}" if test.system else prompt
                    return server.count_tokens(server.body(whole, runnables[0].arm.sent))

                return fill(test, window, count_tokens) if _is_unfilled(test) else test

            return [with_tests(suite, map(filled, suite.tests)) for suite in suites]


def _is_unfilled(test: Test) -> bool:
    return test.haystack is not None and not test.input
