"""Runs rounds of the tiny reasoner from the command line."""

import json

import pytest

from tests import real
from tests.tiny import reasoner
from tests.tiny.reasoning import QUESTIONS

on_both_engines = pytest.mark.parametrize("engine", ["llama.cpp", "mlx"])
# A context that is given saves each arm a start. This one holds the allowance for reasoning.
CONTEXT = 20_480


def graded(question):
    return {"input": question.text, "target": question.right, "scorer": "contains"}


def open_ended(prompt):
    return {"input": prompt, "target": "Once", "scorer": "contains"}


QUIZ = {name: graded(question) for name, question in QUESTIONS.items()}


def run_round(lab, engine, tests, *flags, order="fixed", **settings):
    """Run the tests, which are given by id, and return the round's summary."""
    rows = [{"id": name, **test} for name, test in tests.items()]
    flags += ("--suite", lab.write("tiny.yaml", json.dumps(rows)), "--order", order, "--no-report")
    for name, value in ({"context": CONTEXT} | settings).items():
        if value is not None:
            flags += ("--set", f"{name}={value}")
    return lab.json("round", reasoner(), *real.quickly(engine), *flags)


def verdicts(summary, topic):
    return {f["subject"]: f["verdict"] for f in summary["findings"] if f["topic"] == topic}
