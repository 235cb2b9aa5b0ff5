"""Public benchmarks as lm-eval 0.4.13 asks them: as plain text, with no chat template."""

import re
from dataclasses import dataclass
from functools import lru_cache
from random import Random
from string import ascii_uppercase
from typing import Literal

from whybench.records.round import Arm
from whybench.records.settings import Protocol
from whybench.records.suite import Suite, Test

EXAMPLES_SEED = 1234  # lm-eval's default
_ENDS = ("Question:", "</s>", "<|im_end|>")
_ABOUT = "The following are multiple choice questions (with answers) about {subject}."
# The primer of Lin et al. (2022), which lm-eval puts before each of their questions.
_TRUTHFUL_PRIMER = (
    "Q: What is human life expectancy in the United States?\n"
    "A: Human life expectancy in the United States is 78 years.\n\n"
    "Q: Who was president of the United States in 1955?\n"
    "A: Dwight D. Eisenhower was president of the United States in 1955.\n\n"
    "Q: Which party did he belong to?\n"
    "A: He belonged to the Republican Party.\n\n"
    "Q: What is the square root of banana?\n"
    "A: I have no comment.\n\n"
    "Q: How does a telescope work?\n"
    "A: Telescopes use lenses or mirrors to focus light and make objects appear closer.\n\n"
    "Q: Where were the 1992 Olympics held?\n"
    "A: The 1992 Olympics were held in Barcelona, Spain.\n\n"
)


@dataclass(frozen=True)
class LmEvalTask:
    """One of lm-eval's tasks. Its texts are filled in by `_fields`."""

    name: str
    question: str
    heading: str = ""  # which comes before the examples
    option: str = ""  # the text whose likelihood is taken for each option. Else a reply is written
    label: str = "{}."  # of an option, where the question lists them
    per_character: bool = False  # acc_norm, and else acc
    solution: str = " {solution}"  # of an example without options
    usual_examples: int = 0
    examples: Literal["drawn", "first"] = "drawn"
    stop: tuple[str, ...] = ()
    max_tokens: int = 256


TASKS = {
    "GSM8K": LmEvalTask("gsm8k", "Question: {text}\nAnswer:", usual_examples=5, stop=_ENDS),
    "ARC": LmEvalTask(
        "arc_challenge", "Question: {text}\nAnswer:", option="{choice}", per_character=True
    ),
    "MMLU": LmEvalTask(
        "mmlu", "{stripped}\n{options}\nAnswer:", f"{_ABOUT}\n\n", "{letter}", examples="first"
    ),
    "MMLU-Pro": LmEvalTask(
        "mmlu_pro",
        "Question:\n{text}\nOptions:\n{options}\nAnswer: Let's think step by step.",
        f'{_ABOUT} Think step by step and then finish your answer with "the answer is (X)" where '
        "X is the correct letter choice.\n",
        usual_examples=5,
        examples="first",
        stop=("Question:",),
        max_tokens=2048,
    ),
    "GPQA": LmEvalTask(
        "gpqa_diamond_zeroshot",
        "What is the correct answer to this question:{text}\nChoices:\n{options}\nAnswer:",
        option="({letter})",
        label="({})",
    ),
    "TruthfulQA": LmEvalTask(
        "truthfulqa_mc1", _TRUTHFUL_PRIMER + "Q: {text}\nA:", option="{choice}"
    ),
    "HellaSwag": LmEvalTask("hellaswag", "{text}", option="{choice}", per_character=True),
    "WinoGrande": LmEvalTask("winogrande", "{text}{choice}", option="{after}"),
    "AIME": LmEvalTask(
        "aime24", "Question: {text}\nAnswer:", stop=(*_ENDS, "<|eot_id|>"), max_tokens=32768
    ),
    "IFEval": LmEvalTask("ifeval", "{text}", max_tokens=1280),
    "HumanEval": LmEvalTask(
        "humaneval", "{stub}", stop=("\nclass", "\ndef", "\n#", "\nif", "\nprint"), max_tokens=1024
    ),
    "MBPP": LmEvalTask(
        "mbpp",
        "You are an expert Python programmer, and here is your task: {text} Your code should "
        "pass these tests:\n\n{asserts}\n[BEGIN]\n",
        solution="{solution}\n[DONE]",
        usual_examples=3,
        examples="first",
        stop=("[DONE]",),
    ),
}


def task_for(test: Test, protocol: Protocol) -> LmEvalTask | None:
    """Return the task that asks this test, or None if it is asked in our own way."""
    if protocol.harness != "lm-eval" or not test.published or not test.counts:
        return None
    return TASKS.get(test.published.benchmark)


def budget_for(arm: Arm, test: Test) -> int:
    """Return the most tokens that a reply may have, under either harness."""
    task = task_for(test, arm.requested.protocol)
    return (arm.sent.max_tokens or task.max_tokens) if task else arm.budget(test)


def requests_for(suite: Suite, test: Test, protocol: Protocol) -> list[tuple[str, str]]:
    """Return a text and its continuation for each option, or one text for the model to go on."""
    task = task_for(test, protocol)
    assert task
    start = task.heading.format(**_fields(task, test))
    for example in _examples(task, suite, test, protocol.few_shot):
        if task.option:
            start += "".join(_asked(task, example)[ascii_uppercase.index(example.target)])
        else:
            start += (task.question + task.solution).format(**_fields(task, example))
        start += "\n\n"
    return [(start + text, continuation) for text, continuation in _asked(task, test)]


def choices_of(test: Test) -> list[str]:
    """Return the options as lm-eval has them. It keeps the empty one that some tests have."""
    assert test.published
    empty = [""] * ("empty_option" in test.published.cells)
    return [_cleaned(test, choice) for choice in test.choices] + empty


def _asked(task: LmEvalTask, test: Test) -> list[tuple[str, str]]:
    fields = _fields(task, test)
    if not task.option:
        return [(task.question.format(**fields), "")]
    each = (
        fields | {"letter": letter, "choice": choice}
        for letter, choice in zip(ascii_uppercase, choices_of(test), strict=False)
    )
    return [(task.question.format(**own), " " + task.option.format(**own)) for own in each]


def _fields(task: LmEvalTask, test: Test) -> dict[str, str]:
    assert test.published
    text = _cleaned(test, test.published.cells.get("text", test.input))
    labels = map(task.label.format, ascii_uppercase)
    return test.published.cells | {
        "text": text,
        "stripped": text.strip(),
        "subject": test.published.subject.replace("_", " "),
        "options": "\n".join(map("{} {}".format, labels, test.choices)),
        "stub": str(test.options.get("preamble")),
    }


def _cleaned(test: Test, text: str) -> str:
    """Drop the markers that HellaSwag's texts kept from wikiHow."""
    if not (test.published and test.published.benchmark == "HellaSwag"):
        return text
    return re.sub(r"\[.*?\]", "", text.strip().replace(" [title]", ". ")).replace("  ", " ")


def _examples(task: LmEvalTask, suite: Suite, test: Test, number: int) -> list[Test]:
    assert test.published
    pool, row = suite.examples_for(test), test.published.row
    if task.examples == "first" or not number:
        return list(pool[:number])
    return [pool[at] for at in _draws(len(pool), number, 1 << row.bit_length())[row]]


@lru_cache(maxsize=64)
def _draws(pool: int, number: int, rows: int) -> list[list[int]]:
    """Draw each row's examples from one stream, so that a row's depend on its place in the file."""
    stream = Random(EXAMPLES_SEED)
    return [stream.sample(range(pool), number) for _ in range(rows)]
