"""Grading what needs a judge or a sandbox, once the model under test is unloaded."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing
from pathlib import Path
from typing import Any

from whybench.engines import Server
from whybench.errors import WhybenchError
from whybench.execute.checks import check_signature
from whybench.execute.conversation import separate
from whybench.execute.session import RunnableArm, start_engine, with_token_limit
from whybench.marking import Grader
from whybench.progress import Progress, RoundProgress
from whybench.records import Round, Trial
from whybench.scoring import Sandbox

VERDICT_TOKENS = 1024
MAX_FAILED_STARTS = 2


def grade_again(
    record: Round,
    trials: Sequence[Trial],
    judge: RunnableArm | None,
    sandbox: Sandbox | None,
    log: Path,
    progress: Progress,
) -> Iterator[Trial]:
    tests = record.tests_by_key()
    with closing(_JudgeClient(judge, log)) as ask:
        markers = {
            arm.name: Grader(arm.sent, arm.requested.protocol, ask if judge else None, sandbox)
            for arm in record.arms
        }
        try:
            for done, trial in enumerate(trials):
                progress.stand(RoundProgress(done, len(trials), "grading", trial.test))
                yield markers[trial.arm].mark_again(tests[trial.test_key], trial)
        finally:
            progress.stand(None)


class _JudgeClient:
    """Starts when it is first asked, and again if it has died."""

    def __init__(self, rig: RunnableArm | None, log: Path) -> None:
        self._rig = rig
        self._log = log
        self._stack = ExitStack()
        self._server: Server | None = None
        self._failures: list[WhybenchError] = []

    def __call__(self, prompt: str, schema: dict[str, Any]) -> str:
        assert self._rig
        arm, server = self._rig.arm, self._server or self._start(self._rig)
        budget = arm.sent.max_tokens or VERDICT_TOKENS + arm.reasoning_tokens
        shape = {"name": "verdict", "schema": schema, "strict": True}
        body = server.body(prompt, with_token_limit(arm.sent, budget))
        body["response_format"] = {"type": "json_schema", "json_schema": shape}
        reply = server.ask(body)
        check_signature(arm, reply)
        if reply.failure:
            if reply.failure.kind != "overflow":
                self.close()
            raise WhybenchError(reply.failure.message, "")
        return separate(reply, server.render(body), server, arm).answer

    def close(self) -> None:
        self._server = None
        self._stack.close()

    def _start(self, rig: RunnableArm) -> Server:
        while len(self._failures) < MAX_FAILED_STARTS:
            try:
                self._server = self._stack.enter_context(start_engine(rig, self._log))
                self._failures.clear()
                return self._server
            except WhybenchError as error:
                self._failures.append(error)
        raise self._failures[-1]
