"""Replies whose right grade is known. Most are in ../shared/data, if that is there."""

import json
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from whybench.chat.reasoning import split_reasoning
from whybench.records.suite import Test
from whybench.scoring.grader import grade

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
GSM8K = "benchmarks/gsm8k/example_model_solutions.jsonl"
HARD_REPLIES = "answers.jsonl"
VARIED_REPLIES = Path(__file__).parent / "scoring" / "varied_replies.jsonl"  # model-labelled


class Labelled(NamedTuple):
    test: Test
    reply: str
    correct: bool


def gsm8k_solutions(data: Path) -> Iterator[Labelled]:
    for row in _rows(data / GSM8K):
        target = row["ground_truth"].rpartition("A:")[2].strip()
        test = Test(id="gsm8k", input=row["question"], target=target, scorer="number")
        for model in row.values():
            if isinstance(model, dict):
                yield Labelled(test, model["solution"], model["is_correct"])


def gsm8k_prose(data: Path) -> Iterator[Labelled]:
    """The same without the closing "A: 18", so that the answer has to be found in the working."""
    for solution in gsm8k_solutions(data):
        yield solution._replace(reply=solution.reply.rsplit("\nA:", 1)[0])


def hard_replies(data: Path) -> Iterator[Labelled]:
    return replies_in(data / HARD_REPLIES)


def replies_in(path: Path) -> Iterator[Labelled]:
    for row in _rows(path):
        asked = {"input": row.get("input", ""), "choices": row.get("choices", ())}
        test = Test(id="hard", target=row["target"], scorer=row["kind"], **asked)
        yield Labelled(test, row["reply"], row["correct"])


def disagreements(replies: Iterable[Labelled]) -> list[Labelled]:
    return [labelled for labelled in replies if _counts_as_right(labelled) != labelled.correct]


def _counts_as_right(labelled: Labelled) -> bool:
    split = split_reasoning(labelled.reply)
    return grade(labelled.test, split.answer, finished=split.closed).score == 1


def _rows(path: Path) -> list[dict]:
    with path.open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]
