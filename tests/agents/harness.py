"""Runs a task with a scripted agent in the model's place, and checks every request on the way."""

import json
from pathlib import Path
from typing import NamedTuple

from whybench.agents.loop import check_task, prepare, run_task
from whybench.agents.memory import Said
from whybench.records import suite as suite_records
from whybench.records.round import Grade
from whybench.records.suite import Message, Task, ToolCall
from whybench.scoring.grader import check_test
from whybench.suites.load import load_suite

SUITES = Path(__file__).parents[2] / "suites"


class Run(NamedTuple):
    grade: Grade
    kept: list[Message]
    requests: list[list[Message]]


def bundled(name):
    def check(test):
        return check_task(test) if test.task else check_test(test)

    return load_suite(SUITES / f"{name}.yaml", check=check).tests


def task_test(world, **task):
    return suite_records.Test(
        id="t", input="", target="", scorer="task", task=Task(world=world, **task)
    )


def say(content="", *calls, finished=True):
    return Said(Message(role="assistant", content=content, calls=calls), finished)


def call(name, /, **arguments):
    return say("", ToolCall(name=name, arguments=arguments))


def many_tokens(messages, tools):
    """More than any real tokenizer gives."""
    calls = [vars(call) for message in messages for call in message.calls]
    text = sum(len(message.content) + 30 for message in messages)
    return (text + len(json.dumps([tools, calls]))) // 3


def few_tokens(messages, tools):
    """Fewer than any real tokenizer gives."""
    return sum(len(message.content.split()) for message in messages)


def run(test, agent, *, memory="truncate", window=100_000, count=many_tokens):
    test = prepare(test)
    kept, requests = [], []

    def ask(messages, tools):
        assert count(messages, tools) <= min(window, test.task.window or window)
        assert messages[0].content.startswith(test.input)
        results = sum(message.role == "tool" for message in messages)
        assert results == sum(len(message.calls) for message in messages)
        requests.append(list(messages))
        return agent(messages, tools)

    grade = run_task(
        test, ask=ask, count_tokens=count, window=window, memory=memory, keep=kept.append
    )
    return Run(grade, kept, requests)


def playing(*replies):
    """An agent that gives these replies, and then the last for ever."""
    queue = list(replies)
    return lambda messages, tools: queue.pop(0) if len(queue) > 1 else queue[0]
