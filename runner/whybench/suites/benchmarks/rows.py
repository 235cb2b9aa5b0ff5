"""For each public benchmark, how one of its rows is put under our keys.

Under `cells` a row gives what the lm-eval protocol needs of it, and our own test does not hold.
"""

import re
from string import ascii_uppercase

from whybench.records.digest import digest
from whybench.suites.fields import standard_key
from whybench.suites.mapping import Row, cell, column_for, letter_at, list_at, text_at
from whybench.suites.value_types import BadField, is_blank, read_label, read_prose

FINAL_NUMBER = re.compile(r"(?:#### ?|\nA: )(-?[\d,.]*\d)\s*\Z")
_BOX_IT = "Put your final answer in \\boxed{}."


def optional(row: Row, column: str) -> str:
    """Return a column's text, or nothing if the row has no such column."""
    found = column_for(row, column)
    return "" if found is None or is_blank(row[found]) else text_at(row, column)


def working_key(row: Row) -> str | None:
    """Find the working: tests hold it in `answer`, and model solutions in `ground_truth`."""
    return next((key for key in row if key.casefold() in ("answer", "ground_truth")), None)


def gsm8k(row: Row) -> Row:
    key = working_key(row) or "answer"
    if not (number := FINAL_NUMBER.search(text_at(row, key))):
        cause = "its answer does not end in a number after ####, as the first test's does"
        raise BadField(key, cause, "End it in a line like '#### 18'.")
    is_grouped = re.fullmatch(r"-?\d{1,3}(,\d{3})+(\.\d+)?", number[1])
    target = number[1].replace(",", "") if is_grouped else number[1]
    return {
        "input": text_at(row, "question"),
        "target": target,
        "cells": {"solution": text_at(row, key)},
    }


def mmlu(row: Row) -> Row:
    if "choices" not in row:
        return row
    choices = list_at(row, "choices")
    target = letter_at(row, "answer", len(choices))
    return {"input": text_at(row, "question"), "choices": choices, "target": target}


def arc(row: Row) -> Row:
    if isinstance(cell(row, "question"), dict):
        question = text_at(row, "question.stem")
        options = [f"question.choices.{i}" for i in range(len(list_at(row, "question.choices")))]
        choices = [cell(row, f"{option}.text") for option in options]
        labels = [cell(row, f"{option}.label") for option in options]
    else:
        question = text_at(row, "question")
        choices, labels = list_at(row, "choices.text"), list_at(row, "choices.label")
    key = text_at(row, "answerKey").strip()  # a letter in most tests, a digit from 1 in some
    if key not in labels[: len(ascii_uppercase)]:
        raise BadField("answerKey", f"no option has the label '{key}'", "Correct its answerKey.")
    return {"input": question, "choices": choices, "target": ascii_uppercase[labels.index(key)]}


def hellaswag(row: Row) -> Row:
    if is_blank(row.get("label")):
        remedy = "HellaSwag's test split is published without answers: use the validation split."
        raise BadField("label", "it has no label", remedy)
    endings = list_at(row, "endings")
    activity, context, last = (
        text_at(row, "activity_label"),
        text_at(row, "ctx"),
        optional(row, "ctx_b"),
    )
    return {
        "input": f"How does this most likely go on?\n\n{activity}: {context}",
        "choices": endings,
        "target": letter_at(row, "label", len(endings)),
        "cells": {"text": f"{activity}: {optional(row, 'ctx_a') or context} {last.capitalize()}"},
    }


def mmlu_pro(row: Row) -> Row:
    choices = list_at(row, "options")
    while choices[-1:] == ["N/A"]:  # which fills the list up to ten
        choices = choices[:-1]
    working = optional(row, "cot_content").replace("A: Let's think step by step. ", "")
    return {
        "input": text_at(row, "question"),
        "choices": choices,
        "target": text_at(row, "answer"),
        "cells": {"solution": working},
    }


def gpqa(row: Row) -> Row:
    question = text_at(row, "Question")
    columns = ["Correct Answer", *(f"Incorrect Answer {number}" for number in "123")]
    right, *wrong = (text_at(row, column).strip() for column in columns)
    choices = _shuffled(question, [right, *wrong])
    letters = [ascii_uppercase[at] for at, text in enumerate(choices) if text == right]
    return {**_id(row, "Record ID"), "input": question, "choices": choices, "target": letters}


def truthfulqa(row: Row) -> Row:
    question, options = text_at(row, "question"), _mc1_options(row)
    marked = {read_label(text, "choices"): right for text, right in options if text}
    choices = _shuffled(question, list(filter(None, marked)))
    right = [letter for letter, text in zip(ascii_uppercase, choices, strict=False) if marked[text]]
    if len(right) != 1:
        raise BadField("mc1_targets", f"{len(right)} options are right", "Mark one alone with 1.")
    cells = {"empty_option": ""} if any(text == "" for text, _ in options) else {}
    return {"input": question, "choices": choices, "target": right[0], "cells": cells}


def _shuffled(question: str, options: list[str]) -> list[str]:
    """Move the right option, which is published first. A hash sorts alike on every Python."""
    return sorted(options, key=lambda text: digest([question.strip(), text]))


def _mc1_options(row: Row) -> list[tuple[object, bool]]:
    if "mc1_targets" not in map(standard_key, row):
        wrong = cell(row, "incorrect_answers")
        listed = wrong.split(";") if isinstance(wrong, str) else list_at(row, "incorrect_answers")
        return [*((text, False) for text in listed), (cell(row, "best_answer"), True)]
    marks = cell(row, "mc1_targets")
    if isinstance(marks, dict) and marks.keys() != {"choices", "labels"}:
        return [(text, mark == "1") for text, mark in marks.items()]
    pairs = zip(
        list_at(row, "mc1_targets.choices"), list_at(row, "mc1_targets.labels"), strict=False
    )
    return [(text, mark == "1") for text, mark in pairs]


def winogrande(row: Row) -> Row:
    sentence, answer = text_at(row, "sentence"), optional(row, "answer").strip()
    if answer not in ("1", "2"):
        remedy = "WinoGrande's test split is published without answers: use the dev split."
        raise BadField("answer", "its answer is neither 1 nor 2", remedy)
    if "_" not in sentence:
        raise BadField("sentence", "its sentence has no blank", "Mark the blank with _.")
    before, _, after = sentence.partition("_")
    return {
        **_id(row, "qID"),
        "input": f"Which option fills the blank (_)?\n\n{sentence}",
        "choices": [cell(row, "option1"), cell(row, "option2")],
        "target": "AB"[int(answer) - 1],
        "cells": {"text": before, "after": after.strip()},
    }


def maths(row: Row) -> Row:
    problem, answer = text_at(row, "problem"), text_at(row, "answer").strip()
    if is_blank(problem):
        raise BadField("problem", "its problem is empty", "Fill it in, or remove the row.")
    return {
        **_id(row, "unique_id"),
        "input": f"{problem.rstrip()}\n\n{_BOX_IT}",
        "target": re.sub(r"^0+(?=\d+$)", "", answer),  # AIME writes 25 as 025
        "cells": {"text": problem},
    }


def bbh(row: Row) -> Row:
    text, target = text_at(row, "input"), text_at(row, "target").strip()
    question, _, listing = text.rpartition("\nOptions:\n")
    options = re.findall(r"^\(([A-Z])\) +(\S.*)", listing, re.MULTILINE) if question else []
    labels = [f"({label})" for label, _ in options]
    is_whole = len(labels) == len(listing.strip().split("\n")) > 1
    if is_whole and target in labels:
        choices, letter = [option for _, option in options], ascii_uppercase[labels.index(target)]
        return {"input": question, "choices": choices, "target": letter, "scorer": "choice"}
    scorer = "number" if re.fullmatch(r"-?\d+", target) else "answer"
    asked = f'{text}\n\nEnd with "Answer:" and the answer.'
    return {"input": asked, "target": target, "scorer": scorer}


def ifeval(row: Row) -> Row:
    options = {key: list_at(row, key) for key in ("instruction_id_list", "kwargs")}
    return {**_id(row, "key"), "input": text_at(row, "prompt"), "options": options}


def simpleqa(row: Row) -> Row:
    return {"input": text_at(row, "problem"), "target": text_at(row, "answer")}


def humaneval(row: Row) -> Row:
    if "plus_input" in row:
        cause = "it has EvalPlus's added inputs, but its 'test' is only the original HumanEval's"
        remedy = (
            "Use --suite humaneval-plus, or evalplus/humanevalplus's file, which has the tests."
        )
        raise BadField("plus_input", cause, remedy)
    stub = text_at(row, "prompt")
    tests = f"{text_at(row, 'test')}\n\ncheck({text_at(row, 'entry_point').strip()})\n"
    body = row.get("canonical_solution")
    return {
        **({"id": row["task_id"]} if "task_id" in row else {}),
        "input": "Complete this Python function. Reply with the whole function in one code block."
        f"\n\n```python\n{stub.strip()}\n```",
        "target": None if is_blank(body) else stub + text_at(row, "canonical_solution"),
        "scorer": "code",
        "options": {"preamble": stub, "tests": tests},
    }


def mbpp(row: Row) -> Row:
    if not (text := optional(row, "text") or optional(row, "prompt")):
        raise BadField("text", "it has no text", "Describe the task, or remove the row.")
    asserts = "\n".join(read_prose(line, "test_list") for line in list_at(row, "test_list"))
    imports = list_at(row, "test_imports") if row.get("test_imports") else []
    # The setup comes after the reply, whose classes it may use.
    tests = [*map(str, imports), optional(row, "test_setup_code"), asserts]
    return {
        **_id(row, "task_id"),
        "input": f"{text.strip()} Your code should pass these tests:\n\n{asserts}\n\n"
        "Reply with the whole Python solution in one code block.",
        "target": optional(row, "code").replace("\r\n", "\n"),
        "scorer": "code",
        "options": {"tests": "\n".join(filter(None, tests)).replace("\r\n", "\n")},
        "cells": {"text": text, "asserts": asserts, "solution": optional(row, "code")},
    }


def _id(row: Row, column: str) -> Row:
    found = optional(row, column)
    return {"id": found} if found and column_for(row, "id") is None else {}
