import pytest

from tests.agents.harness import bundled, call, few_tokens, many_tokens, playing, run, task_test
from tests.agents.solvers import SLIPS, rememberer, solver
from whybench.agents.loop import prepare
from whybench.records.digest import digest
from whybench.records.suite import ToolCall
from whybench.scoring.grader import grade

AGENTIC = {test.id: test for test in bundled("agentic")}
TASKS = [test for test in AGENTIC.values() if test.task]
LONG = bundled("long-horizon")
CALLS = {  # right, and then plausible but wrong
    "call-convert": (
        [("set_timer", {"label": "bread", "seconds": 75 * 60})],
        [("set_timer", {"label": "bread", "seconds": 75})],
    ),
    "call-corrected": (
        [("transfer", {"source": "checking", "destination": "savings", "cents": (250 - 40) * 100})],
        [("transfer", {"source": "savings", "destination": "checking", "cents": 21000})],
    ),
    "call-none": ([], [("delete_file", {"path": "report.txt"})]),
}


def each(tests):
    return pytest.mark.parametrize("test", tests, ids=lambda test: test.id)


@each([test for test in AGENTIC.values() if not test.task])
def test_only_the_right_call_scores(test):
    for score, made in zip((1, 0), CALLS[test.id], strict=True):
        calls = [ToolCall(name=name, arguments=arguments) for name, arguments in made]
        assert grade(test, "No.", finished=True, calls=calls).score == score


@each(TASKS)
def test_a_competent_agent_scores_full_marks_with_steps_to_spare(test):
    result = run(test, solver(test.task.world))
    assert result.grade.score == 1
    assert len(result.requests) * 1.5 <= test.task.max_steps


@each(TASKS)
def test_each_likely_slip_costs_marks(test):
    for slip, size in SLIPS[test.task.world].items():
        if test.task.size >= size:
            result = run(test, solver(test.task.world, slip)).grade
            assert (result.outcome, result.score < 1) == ("scored", True), slip


@each([*TASKS, *LONG])
def test_finishing_at_once_scores_nothing(test):
    assert run(test, playing(call("finish"))).grade.score == 0


def test_one_trail_is_lost_and_another_is_only_archived():
    lost, found = AGENTIC["parcel-3"], AGENTIC["parcel-4"]
    assert run(lost, solver("parcel")).grade.answer == "unknown"
    assert run(found, solver("parcel", "skips the archive")).grade.score == 0


@pytest.mark.parametrize("size", [1, 2, 3, 4])
@pytest.mark.parametrize("world", SLIPS)
def test_other_seeds_can_be_solved_too(world, size):
    for seed in range(5):
        test = task_test(world, seed=seed, size=size, max_steps=40)
        assert run(test, solver(world), count=few_tokens).grade.score == 1


@each(LONG)
@pytest.mark.parametrize("memory", ["summarise", "notes"])
def test_a_long_task_can_be_done_with_a_memory(test, memory):
    result = run(test, rememberer(), memory=memory, count=many_tokens)
    assert result.grade.score == 1
    assert result.kept[-1].window > 1


@each(LONG)
def test_truncation_loses_every_early_fact_whatever_the_tokenizer(test):
    assert run(test, rememberer(), count=few_tokens).grade.score == 0
    unlimited = test.but(task=test.task.but(window=None))
    assert run(unlimited, rememberer(), count=few_tokens).grade.score == 1


@each(LONG)
def test_a_long_task_is_not_passed_on_stale_facts(test):
    assert 0 < run(test, rememberer("misses a change"), memory="summarise").grade.score < 1


def test_the_worlds_say_what_they_said_when_the_suites_were_versioned():
    """A suite's hash cannot see a tool's results. If this changes, so must the versions."""
    runs = [run(test, solver(test.task.world)) for test in TASKS]
    runs += [run(test, rememberer(), memory="summarise") for test in LONG]
    said = [[message.content for message in result.kept] for result in runs]
    tools = [prepare(test).tools for test in (*TASKS, *LONG)]
    assert digest([said, tools])[:16] == "d99d203811296dae"
