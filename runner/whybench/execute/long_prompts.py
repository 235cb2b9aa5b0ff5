"""Generating the long-context tests once, to a size that every arm can read."""

from collections.abc import Sequence
from pathlib import Path

from whybench.execute.glance import ProvisionedArm
from whybench.execute.session import start_engine
from whybench.execute.sizing import UNKNOWN_WINDOW, haystack_window
from whybench.execute.survey import run_preflight
from whybench.haystacks import fill
from whybench.progress import Progress
from whybench.records import Host, Suite, Test
from whybench.suites import with_tests

SPARE = 0.97  # for other arms' templates and tokenizers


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
    with progress.step("Sizing the long prompts"):
        rigs = [
            rig
            for rig in run_preflight(subjects, suites, host, log, Progress())
            if not rig.arm.failure
        ]
        windows = [haystack_window(rig.arm) for rig in rigs]
        if None in windows and any(each and not each.tokens for each in haystacks):
            progress.warn(
                f"The server does not say how much context it has, so {UNKNOWN_WINDOW:,} tokens "
                "are assumed. If it has more, say so with --set context=N."
            )
        window = int(SPARE * min(window or UNKNOWN_WINDOW for window in windows))
        with start_engine(rigs[0], log) as server:

            def count_tokens(prompt: str) -> int:
                return server.count_tokens(server.body(prompt, rigs[0].arm.sent))

            def filled(test: Test) -> Test:
                return fill(test, window, count_tokens) if _is_unfilled(test) else test

            return [with_tests(suite, map(filled, suite.tests)) for suite in suites]


def _is_unfilled(test: Test) -> bool:
    return test.haystack is not None and not test.input
