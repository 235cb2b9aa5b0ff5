"""The loop of a task: ask the model, answer its calls, and grade what it leaves behind."""

from typing import Literal

from whybench.agents.memory import Ask, CountTokens, Keep, Memory, NoRoom, Notes, Session, Summary
from whybench.agents.tools import Toolbox
from whybench.agents.worlds import WORLDS, World
from whybench.errors import BadTest, suggest
from whybench.records.round import Grade
from whybench.records.suite import Message, Task, Test

STRATEGIES = {"truncate": Memory, "summarise": Summary, "notes": Notes}
_REMINDERS = 1  # in a row, after a reply that calls no tool
_REMINDER = "No tool call could be read in that reply. Call a tool, or call finish if you are done."
_TOO_LATE = "Error: the task was over before this call."
_CUT_OFF = "That reply was cut off before any tool call. Be brief, and call a tool."
MAX_STEPS = 1000
MIN_WINDOW = 512


def run_task(
    test: Test,
    *,
    ask: Ask,
    count_tokens: CountTokens,
    window: int,
    memory: Literal["truncate", "summarise", "notes"],
    keep: Keep,
) -> Grade:
    """Run the task in a fresh world. Whatever `ask` raises is let through."""
    task = test.task
    assert task
    world = world_of(task)
    session = Session(ask, count_tokens, min(window, task.window or window), keep)
    strategy = STRATEGIES[memory](test.input or world.brief, world, session)
    try:
        return _work(world, strategy, task.max_steps)
    except NoRoom as problem:
        return Grade(outcome="overflow", score=None, answer=None, why=str(problem))


def _work(world: World, memory: Memory, max_steps: int) -> Grade:
    called, reminders = False, 0
    for _ in range(max_steps):
        said = memory.next_reply()
        if calls := said.message.calls:
            called = called or any(isinstance(call.arguments, dict) for call in calls)
            reminders = 0
            results = [_TOO_LATE if world.over else memory.tools.answer(call) for call in calls]
            memory.add([Message(role="tool", content=result) for result in results])
            if world.over:
                return _grade_task(world)
        elif more := world.user_says():
            memory.add([Message(role="user", content=more)])
        elif reminders < _REMINDERS:
            reminders += 1
            memory.add([Message(role="user", content=_REMINDER if said.finished else _CUT_OFF)])
        elif not said.finished:
            return _grade_stall(world, "cut off before any tool call")
        elif called:
            return _grade_task(world)
        else:
            return _grade_unparsed("it made no readable tool call")
    if not called and said.finished:
        return _grade_unparsed(f"it made no readable tool call in {max_steps} steps")
    return _grade_stall(world, f"not finished after {max_steps} steps")


def _grade_task(world: World) -> Grade:
    if world.needs_answer and not world.over:
        return _grade_unparsed("it stopped without giving an answer to finish")
    score, answer, why = world.verdict()
    return Grade(outcome="scored", score=score, answer=answer, why=why)


def _grade_stall(world: World, cause: str) -> Grade:
    why = cause if world.needs_answer else f"{cause}; by then, {world.verdict().why}"
    return Grade(outcome="stalled", score=0, answer=None, why=why)


def _grade_unparsed(why: str) -> Grade:
    return Grade(outcome="unparsed", score=0, answer=None, why=why)


def check_task(test: Test) -> None:
    """Raise BadTest if the test has a task that cannot be run."""
    if (task := test.task) is None:
        return
    if task.world not in WORLDS:
        raise BadTest(f"there is no world {task.world!r}.", suggest(task.world, WORLDS))
    if task.size > (most := WORLDS[task.world].largest):
        raise BadTest(f"{task.world} has no size {task.size}.", f"Give a size from 1 to {most}.")
    if task.max_steps > MAX_STEPS:
        raise BadTest(f"max_steps is {task.max_steps}.", f"Give a number from 1 to {MAX_STEPS}.")
    if task.window is not None and task.window < MIN_WINDOW:
        cause = f"a window of {task.window} tokens cannot hold a task."
        raise BadTest(cause, f"Give {MIN_WINDOW} or more.")
    prepared = prepare(test).but(target="", choices=(), haystack=None)
    for key in ("input", "tools", "target", "choices", "haystack"):
        if getattr(test, key) and getattr(test, key) != getattr(prepared, key):
            cause = f"'{key}' would be ignored, as the world sets the task."
            raise BadTest(cause, f"Remove '{key}'.")


def prepare(test: Test) -> Test:
    """Return the test with the task as the user states it, and the world's tools."""
    if test.task is None:
        return test
    world = world_of(test.task)
    return test.but(input=world.brief, tools=Toolbox(world).declared)


def world_of(task: Task) -> World:
    return WORLDS[task.world](task.seed, task.size)
