"""Sets up the judge and the sandbox, and grades with them once the model under test is unloaded."""

import json
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from whybench.engines import Server
from whybench.engines.client.field_names import COMMON
from whybench.errors import BadInput, Untrusted, WhybenchError
from whybench.execute.conversation import separate
from whybench.execute.engine_start import RunnableArm, scratch_log, with_token_limit
from whybench.execute.first_start import ProvisionedArm
from whybench.execute.preflight import run_preflight
from whybench.execute.provision import Provisioner
from whybench.execute.reply_checks import check_signature
from whybench.execute.supervisor import TRIAL_TRIES, start_patiently
from whybench.plan.config import Request
from whybench.plan.options import JUDGE
from whybench.progress import Progress, RoundProgress
from whybench.records.digest import digest
from whybench.records.round import Arm, ArmSpec, Host
from whybench.records.settings import Settings
from whybench.records.suite import Test
from whybench.scoring.grader import Grader, needs_judge, needs_sandbox
from whybench.scoring.sandbox import Sandbox
from whybench.scoring.sandbox_opening import open_sandbox
from whybench.store.host_lock import alone_on_host
from whybench.store.lockfile import Lock
from whybench.store.rounds import SavedRound
from whybench.store.writing import RoundWriter
from whybench.suites.contents import make_suite

INSTRUCTION_TOKENS = 512
BLIND_CONTEXT = 8192  # for a judge that could not be started to count its prompts
VERDICT_TOKENS = 1024


@dataclass(frozen=True)
class Graders:
    judge: RunnableArm | None = None
    sandbox: Sandbox | None = None


class GraderSetup:
    """Making one checks the judge's name and the sandbox, and fetches nothing large."""

    def __init__(
        self,
        request: Request,
        tests: Sequence[Test],
        host: Host,
        progress: Progress,
        lock: Lock | None = None,
    ) -> None:
        self._host = host
        self._progress = progress
        self._judged = [test for test in tests if needs_judge(test)]
        self._sandbox = self._provisioner = None
        if any(map(needs_sandbox, tests)):
            self._sandbox = open_sandbox(progress, unconfined=request.config.options.no_sandbox)
        if self._judged:
            self._provisioner = Provisioner(_judge_as_arm(request, progress), host, progress)
            if lock:  # the round's, since the judge may be another quant of a model in it
                self._provisioner.pins.lock = lock

    def prepare(self, arms: Sequence[Arm]) -> Graders:
        """Return the graders, with a judge that has room for these arms' replies."""
        if not self._provisioner:
            return Graders(None, self._sandbox)
        (subject,) = self._provisioner.subjects()
        cases = make_suite(JUDGE, None, [_as_case(test, arms) for test in self._judged])
        try:
            with (
                alone_on_host(self._progress),
                self._progress.step("Checking that the judge works"),
                scratch_log() as log,
            ):
                (runnable,) = run_preflight([subject], [cases], self._host, log, Progress())
        except (BadInput, Untrusted):
            raise
        except WhybenchError as error:
            self._progress.warn(
                "The judge does not work. The round goes on, and `whybench resume` can grade "
                f"later. {error}"
            )
            runnable = _untried_judge(subject, error)
        self._provisioner.pins.lock.save(self._progress)
        return Graders(runnable, self._sandbox)

    def as_recorded(self, judge: Arm | None) -> Graders:
        if not (self._provisioner and judge):
            return Graders(None, self._sandbox)
        (subject,) = self._provisioner.subjects()
        return Graders(RunnableArm(judge, subject.engine, subject.load), self._sandbox)


def _judge_as_arm(request: Request, progress: Progress) -> Request:
    spec, inherited = request.config.judge, request.inherited
    if spec and inherited and inherited.judge and JUDGE not in request.named:
        config = replace(request.config, arms=(spec,))
        return Request(config, inherited.but(arms=(inherited.judge,)))
    if not (spec and (spec.model or spec.url or spec.launch)):
        spec = _self_judge(request.config.arms[0], spec or ArmSpec(name=JUDGE), progress)
    return Request(replace(request.config, arms=(spec,)))


def _self_judge(arm: ArmSpec, asked: ArmSpec, progress: Progress) -> ArmSpec:
    """Return the arm's model as the judge, with whatever `--set judge.KEY` asked for."""
    progress.warn(
        "No judge is named, so the model judges its own replies, and may be too kind to them. "
        "Name one with --judge MODEL|URL, now or later with `whybench rescore`."
    )
    placement = Settings(gpu_layers=arm.settings.gpu_layers, threads=arm.settings.threads)
    return arm.for_engine.but(
        name=JUDGE,
        quant=asked.quant or arm.quant,
        engine=asked.engine or arm.engine,
        settings=placement.but(**asked.settings.given()),
    )


def _as_case(test: Test, arms: Sequence[Arm]) -> Test:
    """Make a test as long as the judge's prompt, with room for the longest reply and a verdict."""
    keys = {"input", "system", "earlier", "turns", "target", "other_targets", "options", "checks"}
    shown = json.dumps(test.model_dump(include=keys, exclude_defaults=True))
    replies = max(arm.budget(test) for arm in arms) * (1 + len(test.turns))
    room = replies + INSTRUCTION_TOKENS + VERDICT_TOKENS
    return Test(id=test.id, input=shown, target="", scorer="exact", max_tokens=room)


def _untried_judge(subject: ProvisionedArm, error: WhybenchError) -> RunnableArm:
    arm = subject.as_arm()
    sent = subject.launch_settings(arm.sent, BLIND_CONTEXT)
    arm = arm.but(sent=sent, spelling=dict(COMMON), failure=error.cause)
    return RunnableArm(arm, subject.engine, subject.load)


def grade_what_is_left(
    saved: SavedRound, graders: Graders, writer: RoundWriter, progress: Progress
) -> None:
    if not (left := saved.trials_left("ungraded")):
        return
    tests, ask = saved.record.tests_by_key(), None
    with ExitStack() as stack:
        if graders.judge:
            stack.enter_context(alone_on_host(progress))
            ask = _JudgeClient(graders.judge, writer.logs / "judge.log", progress)
            stack.callback(ask.close)
        stack.callback(progress.stand, None)
        by_arm = {
            arm.name: Grader(arm.sent, arm.requested.protocol, ask, graders.sandbox)
            for arm in saved.record.arms
        }
        for done, trial in enumerate(left):
            progress.stand(RoundProgress(done, len(left), "grading", trial.test))
            writer.trial(by_arm[trial.arm].mark_again(tests[trial.test_key], trial))


class _JudgeClient:
    """Starts when it is first asked, and again if it has died. Equal replies get one verdict."""

    def __init__(self, runnable: RunnableArm, log: Path, progress: Progress) -> None:
        self._progress = progress
        self._runnable = runnable
        self._log = log
        self._stack = ExitStack()
        self._server: Server | None = None
        self._failure: WhybenchError | None = None  # of the start, once that is given up
        self._verdicts: dict[str, str] = {}

    def __call__(self, prompt: str, schema: dict[str, Any]) -> str:
        if (key := digest(prompt)) not in self._verdicts:
            self._verdicts[key] = self._ask(prompt, schema)
        return self._verdicts[key]

    def _ask(self, prompt: str, schema: dict[str, Any], tries: int = 1) -> str:
        arm, server = self._runnable.arm, self._server or self._start()
        budget = arm.sent.max_tokens or VERDICT_TOKENS + arm.reasoning_tokens
        shape = {"name": "verdict", "schema": schema, "strict": True}
        body = server.body(prompt, with_token_limit(arm.sent, budget))
        body["response_format"] = {"type": "json_schema", "json_schema": shape}
        reply = server.ask(body)
        check_signature(arm, reply)
        if reply.failure:
            if reply.failure.kind != "overflow":
                self.close()
                if tries < TRIAL_TRIES[reply.failure.kind]:
                    return self._ask(prompt, schema, tries + 1)
            raise WhybenchError(reply.failure.message, "")
        return separate(reply, server.render(body), server, arm).answer

    def close(self) -> None:
        self._server = None
        self._stack.close()

    def _start(self) -> Server:
        if self._failure:
            raise self._failure
        has_worked = not self._runnable.arm.failure  # else it is not worth waiting for
        try:
            self._server = start_patiently(
                self._runnable, self._log, self._stack, self._progress, lambda _: has_worked
            )
        except WhybenchError as error:
            self._failure = error
            raise
        return self._server
