"""One test, asked and graded."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from itertools import groupby

from whybench.agents.loop import run_task
from whybench.chat.lm_eval import budget_for, requests_for, task_for
from whybench.chat.prompts import TRY_AGAIN, by_likelihood, continuations_for, messages_for
from whybench.chat.toolcalls.native import parse_native
from whybench.engines import Failure, Reply, Server
from whybench.execute.context_size import prompt_room, shorten_prompt, task_window
from whybench.execute.conversation import Conversation, Exchange, NoReply
from whybench.execute.reply_checks import ends_in_loop
from whybench.host import Monitor
from whybench.records.round import Arm, Flag, Grade, Pass, Timing, Trial
from whybench.records.settings import Settings
from whybench.records.suite import Message, Suite, Test
from whybench.scoring.grader import Grader
from whybench.units import whole_characters

MIN_SLEEP_S = 1
LEFT_IN_TEXT = "the text holds a call in markup that the server or protocol.tools does not read"
UNASKED = Exchange.wordless(Reply(failure=Failure("overflow", "")), None, None)
COUNTS = (
    "prompt_tokens",
    "cached_tokens",
    "completion_tokens",
    "reasoning_tokens",
    "drafted_tokens",
    "accepted_tokens",
)


@dataclass(frozen=True)
class TrialSpec:
    """A trial's place in the plan."""

    planned: Pass
    position: int
    suite: Suite
    test: Test
    sampler_seed: int
    keeps_tokens: bool = False


@dataclass
class _Course:
    """How a trial went, as far as it got."""

    turns: list[Message] = field(default_factory=list)
    first_attempt: Grade | None = None
    flags: set[Flag] = field(default_factory=set)
    logprobs: list[list[float]] = field(default_factory=list)


def settings_for(arm: Arm, test: Test, sampler_seed: int | None) -> Settings:
    """Return the settings that a test's requests are sent with."""
    settings = arm.sent.but(max_tokens=budget_for(arm, test)).with_defaults(
        sampler_seed=sampler_seed
    )
    if task := task_for(test, arm.requested.protocol):
        return settings.but(stop=(*task.stop, *(arm.sent.stop or ())) or None)
    if arm.reasoning_tokens:
        settings = settings.but(stop=None)  # the server would stop inside the reasoning too
    if test.measure == "speed":
        endless = {"ignore_eos": True, **(settings.extra_body or {})}
        settings = settings.but(stop=None, prompt_cache=False, extra_body=endless)
    return settings


def run_trial(
    spec: TrialSpec, arm: Arm, server: Server, monitor: Monitor, on_tokens: Callable[[int], None]
) -> Trial:
    test, settings = spec.test, settings_for(arm, spec.test, spec.sampler_seed)
    conversation, course = Conversation(server, arm, settings, on_tokens), _Course()

    started, served = datetime.now(UTC), server.requests
    monitor.begin_trial()
    try:
        grade = (_act if test.task else _answer)(spec, arm, server, conversation, course)
    except NoReply as ended:
        failure = ended.failure
        grade = Grade(outcome=failure.kind, score=None, answer=None, why=failure.message)
    # A task that cannot fit its window ends before its first request.
    exchanges = conversation.exchanges or [UNASKED]
    first, last, replies = exchanges[0], exchanges[-1], [each.reply for each in exchanges]
    counts = total_counts(replies)
    telemetry = monitor.end_trial(
        tokens=counts["completion_tokens"],
        allocator_peak_bytes=max(reply.allocator_peak_bytes or 0 for reply in replies) or None,
    )
    if slept := (telemetry.slept_s or 0) >= MIN_SLEEP_S:
        course.flags.add("slept")

    return Trial(
        arm=arm.name,
        pass_number=spec.planned.number,
        suite=spec.suite.name,
        test=test.id,
        order=spec.planned.order,
        repeat=spec.planned.repeat,
        position=spec.position,
        requests_since_start=served,
        started=started,
        stop_reason=last.stop_reason,
        **vars(grade),
        reply=last.message.content,
        reasoning=last.message.reasoning,
        calls=last.message.calls,
        turns=course.turns if test.task or exchanges[1:] else (),
        first_attempt=course.first_attempt,
        tokens=map(whole_characters, last.reply.pieces if spec.keeps_tokens else ()),
        logprobs=course.logprobs,
        looped=any(ends_in_loop(reply.text) for reply in replies),
        flags=sorted(course.flags.union(*(each.flags for each in exchanges))),
        prompt_sha256=first.prompt_sha256,
        request_sha256=first.request_sha256,
        sampler_seed=settings.sampler_seed,
        max_tokens=settings.max_tokens,
        **counts,
        **vars(Timing() if slept else total_timing(replies)),
        telemetry=telemetry,
    )


def withdraw_trial(spec: TrialSpec, sibling: Trial, why: str) -> Trial:
    """Return a line that withdraws a trial's earlier one. `sibling` is any trial of its pass."""
    unknown = {name: None for name, kind in Trial.model_fields.items() if kind.is_required()}
    shared = {name: getattr(sibling, name) for name in ("arm", "pass_number", "order", "repeat")}
    own = {"suite": spec.suite.name, "test": spec.test.id, "position": spec.position}
    blank = {"reply": "", "reasoning": "", "looped": False, "telemetry": {}}
    ended = {"outcome": "error", "stop_reason": "error", "why": why}
    return Trial.model_validate(unknown | shared | own | blank | ended)


def _answer(
    spec: TrialSpec, arm: Arm, server: Server, conversation: Conversation, course: _Course
) -> Grade:
    test, protocol = spec.test, arm.requested.protocol
    if task_for(test, protocol):
        return _answer_as_lm_eval(spec, Grader(arm.sent, protocol), conversation, course)
    if by_likelihood(test, protocol):
        course.logprobs = conversation.weigh(*continuations_for(spec.suite, test, protocol))
        return Grader(arm.sent, protocol).mark_likeliest(test, course.logprobs)
    if protocol.truncation != "refuse" and server.context:

        def size(test: Test) -> int:
            return conversation.count_tokens(messages_for(spec.suite, test, protocol), test.tools)

        room = prompt_room(server.context, arm.budget(test))
        if (test := shorten_prompt(test, protocol.truncation, room, size)) != spec.test:
            course.flags.add("truncated")
    turns = course.turns = messages_for(spec.suite, test, protocol)
    grader = Grader(arm.sent, protocol)
    if test.turns:
        return _follow_turns(test, turns, conversation) or grader.mark_turns(test, turns)
    return _ask_until_read(test, grader, conversation, course)


def _answer_as_lm_eval(
    spec: TrialSpec, grader: Grader, conversation: Conversation, course: _Course
) -> Grade:
    requests = requests_for(spec.suite, spec.test, grader.protocol)
    if not by_likelihood(spec.test, grader.protocol):
        message, finished = conversation.complete(requests[0][0])
        return grader.mark(spec.test, message.content, (), finished=finished)
    logprobs = []
    for text, own in groupby(requests, lambda request: request[0]):
        logprobs += conversation.weigh(text, [continuation for _, continuation in own])
    course.logprobs = logprobs
    return grader.mark_likeliest(spec.test, logprobs)


def _ask_until_read(
    test: Test, grader: Grader, conversation: Conversation, course: _Course
) -> Grade:
    turns = course.turns

    def attempt() -> Grade:
        message, finished = conversation.ask(turns, test.tools)
        turns.append(message)
        if unparsed := _if_unparsed(conversation):
            return unparsed
        grade = grader.mark(test, message.content, message.calls, finished=finished)
        if grade.outcome == "unparsed" and test.tools and parse_native(message.content)[1]:
            return grade.but(why=f"{grade.why}; {LEFT_IN_TEXT}")
        return grade

    grade = attempt()
    for _ in range(grader.protocol.retries):
        if grade.outcome == "unparsed" and not turns[-1].calls:
            course.first_attempt = course.first_attempt or grade
            turns.append(Message(role="user", content=TRY_AGAIN))
            grade = attempt()
    return grade


def _follow_turns(test: Test, said: list[Message], conversation: Conversation) -> Grade | None:
    """Add the model's replies and the test's turns to `said`. Give a grade if that ends early."""
    for turn in (None, *test.turns):
        if turn:
            said.append(Message(role="user", content=turn.input))
        message, finished = conversation.ask(said, test.tools)
        said.append(message.but(cut_off=not finished))
        if unparsed := _if_unparsed(conversation):
            return unparsed
    return None


def _if_unparsed(conversation: Conversation) -> Grade | None:
    if not (error := conversation.exchanges[-1].reply.parse_error):
        return None
    why = f"the engine could not parse the reply: {error}"
    return Grade(outcome="unparsed", score=0, answer=None, why=why)


def _act(
    spec: TrialSpec, arm: Arm, server: Server, conversation: Conversation, course: _Course
) -> Grade:
    system = spec.test.opening
    course.turns += system
    return run_task(
        spec.test,
        ask=lambda messages, tools: conversation.ask([*system, *messages], tools),
        count_tokens=lambda messages, tools: conversation.count_tokens([*system, *messages], tools),
        window=task_window(spec.test, server.context, arm.budget(spec.test)),
        memory=arm.requested.protocol.memory,
        keep=course.turns.append,
    )


def total_counts(replies: Sequence[Reply]) -> dict[str, int | None]:
    """Sum the requests' counts. A sum with an unknown part is unknown."""
    parts = {name: [getattr(reply, name) for reply in replies] for name in COUNTS}
    return {name: None if None in counts else sum(counts) for name, counts in parts.items()}


def total_timing(replies: Sequence[Reply]) -> Timing:
    """Combine timings. Only the first request had a cold cache, so it gives the prompt's speed."""
    first = replies[0].timing
    if len(replies) == 1:
        return first
    return first.but(
        total_s=sum(reply.timing.total_s or 0 for reply in replies),
        decode_tokens_per_s=_overall_rate(
            ((reply.completion_tokens or 1) - 1, reply.timing.decode_tokens_per_s)
            for reply in replies
        ),
    )


def _overall_rate(parts: Iterable[tuple[int, float | None]]) -> float | None:
    timed = [(tokens, tokens / rate) for tokens, rate in parts if tokens and rate]
    return sum(t for t, _ in timed) / sum(seconds for _, seconds in timed) if timed else None
