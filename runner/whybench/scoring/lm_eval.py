"""Public benchmarks as lm-eval 0.4.13 scores them, with its misreadings."""

import re
from collections.abc import Sequence
from string import ascii_uppercase

from whybench.chat.lm_eval import LmEvalTask, choices_of
from whybench.records.round import Grade
from whybench.records.suite import Test
from whybench.scoring.sandbox import Sandbox
from whybench.scoring.scorer import NoAnswer, NoGrade, ScoredReply, make_grade, quote
from whybench.scoring.scorers.code import run_tests
from whybench.scoring.scorers.constraints import constraints


def likeliest(task: LmEvalTask, test: Test, logprobs: Sequence[Sequence[float]]) -> Grade:
    """Grade by each option's whole log-probability, or by that for each of its characters."""
    lengths = (max(1, len(choice)) if task.per_character else 1 for choice in choices_of(test))
    values = [sum(tokens) / length for tokens, length in zip(logprobs, lengths, strict=True)]
    letter = ascii_uppercase[values.index(max(values))]
    metric = "acc_norm" if task.per_character else "acc"
    why = f"the likeliest option by lm-eval's {metric}; the right one is {test.target}"
    return make_grade(letter in test.targets, letter, why)


def written(task: LmEvalTask, test: Test, reply: ScoredReply, sandbox: Sandbox | None) -> Grade:
    """Grade a reply. lm-eval reads one that was cut off like any other."""
    text = reply.text
    for stop in task.stop:
        text = text.partition(stop)[0]
    if task.name == "ifeval":
        return constraints(test, ScoredReply(text, finished=True))
    if task.name in ("humaneval", "mbpp"):
        if sandbox is None:
            raise NoGrade("the code has yet to run")
        return run_tests(test, {"reply": f"{test.options.get('preamble', '')}{text}"}, sandbox)
    if (answer := _extract(task, text, reply.strict)) is None:
        raise NoAnswer("lm-eval's filter finds no answer")
    is_right = answer == test.target
    why = (
        f"lm-eval's filter reads {quote(answer)}, {'which is' if is_right else 'not'} {test.target}"
    )
    return make_grade(is_right, answer, why)


def _extract(task: LmEvalTask, text: str, strict: bool) -> str | None:
    if task.name == "mmlu_pro":
        found = re.findall(r"answer is \(?([A-J])", text)[:1]
    elif task.name == "aime24":
        boxed = re.findall(r"\\boxed\{([^{}]*)\}", text)[-1:]
        between = text.partition("$")[2].rpartition("$")[0] if text.count("$") > 1 else text
        found = [re.sub(r"^.{0,2}=|[ \n]", "", (boxed or [between])[0].strip())]
    else:  # GSM8K's strict-match or flexible-extract
        marked = re.findall(r"#### (-?[0-9.,]+)", text)[:1]
        numbers = marked if strict else re.findall(r"-?[$0-9.,]{2,}|-?[0-9]+", text)[-1:]
        found = [re.sub(r"[,$]", "", number).removesuffix(".") for number in numbers]
    return found[0] if found else None
