"""What a test shows to the model, under a protocol."""

from collections.abc import Sequence
from string import ascii_uppercase
from typing import TypeVar

from more_itertools import longest_common_prefix

from whybench.chat.lm_eval import requests_for, task_for
from whybench.errors import BadTest
from whybench.records.digest import digest
from whybench.records.settings import Protocol
from whybench.records.suite import Check, Message, Suite, Test, Turn

Scored = TypeVar("Scored", Test, Turn, Check)
TRY_AGAIN = "I could not find the answer in that. Give only the final answer, as it was asked for."
_BY_LETTER = "Answer with the letter of the correct option."
# How an option is labelled, what is asked for, and how a solved example answers.
_LABEL_FORMATS = {
    "letter": ("{}.", _BY_LETTER, "{}"),
    "bracket": ("({})", _BY_LETTER, "({})"),
    "digit": ("{}.", "Answer with the number of the correct option.", "{}"),
    "instruction": (
        "{}.",
        "Exactly one option is correct. End with a line that has 'Answer:' and then its letter.",
        "Answer: {}",
    ),
}


def as_shown(test: Test, protocol: Protocol) -> Test:
    """Return the test with its options in the protocol's order, and its target moved along."""
    if not test.choices:
        return test
    if protocol.label_format == "digit":
        digits = {"labels": "digits"}
        test = test.with_each(Turn, lambda turn: turn.but(options=turn.options | digits))
        test = test.with_each(Check, lambda check: check.but(options=check.options | digits))
        test = test.but(options=test.options | digits)
    if not protocol.option_order:
        return test
    places = range(len(test.choices))
    order = sorted(places, key=lambda at: digest([protocol.option_order, test.input, at]))
    moved = {ascii_uppercase[old]: ascii_uppercase[new] for new, old in enumerate(order)}

    def target_of(scorer: str, target: str) -> str:
        if scorer != "choice":
            return target
        return moved.get(right_letter(test.but(target=target)), target)

    def retargeted(part: Scored) -> Scored:
        first, *others = (target_of(part.scorer, t) for t in (part.target, *part.other_targets))
        return part.but(target=first, other_targets=tuple(others))

    moved_test = retargeted(test).with_each(Turn, retargeted).with_each(Check, retargeted)
    return moved_test.but(choices=tuple(test.choices[at] for at in order))


def prompt_for(test: Test, protocol: Protocol) -> str:
    """Return the user's message."""
    text = test.input
    if test.choices:
        _, request, _ = _LABEL_FORMATS[protocol.label_format]
        text = f"{text.rstrip()}\n\n{_options(test, protocol)}\n\n{request}"
    return protocol.prompt_template.replace("{prompt}", text)


def messages_for(suite: Suite, test: Test, protocol: Protocol) -> list[Message]:
    """Return the system prompt, any solved examples as earlier turns, and then the test."""
    if test.measure == "recall":  # examples or a template would prompt the very words looked for
        return [Message(role="user", content=test.input)]
    if task_for(test, protocol):
        return [Message(role="user", content=requests_for(suite, test, protocol)[0][0])]
    messages = test.but(earlier=()).opening if test.system else []
    for example in suite.examples_for(test)[: protocol.few_shot]:
        messages += [
            *example.earlier,
            Message(role="user", content=prompt_for(example, protocol)),
            Message(role="assistant", content=_solution(example, protocol)),
        ]
    return [*messages, *test.earlier, Message(role="user", content=prompt_for(test, protocol))]


def by_likelihood(test: Test, protocol: Protocol) -> bool:
    if task := task_for(test, protocol):
        return bool(task.option)
    chosen = protocol.scoring == "likelihood" and test.scorer == "choice" and bool(test.choices)
    return (chosen and not test.turns) or test.measure == "likelihood"


def continuations_for(suite: Suite, test: Test, protocol: Protocol) -> tuple[str, list[str]]:
    """Return a text with no chat template, and the ways to go on whose likelihoods are wanted."""
    if test.measure:
        return _as_plain_text(test.opening) + test.input, [test.target]
    if task_for(test, protocol):  # to be read: lm-eval may put an option in the text before it
        requests = requests_for(suite, test, protocol)
        shared = "".join(longest_common_prefix(text for text, _ in requests))
        return shared, ["".join(request).removeprefix(shared) for request in requests]

    def question(test: Test) -> str:
        listed = f"\n{_options(test, protocol)}" if protocol.prompt_format == "listed" else ""
        text = protocol.prompt_template.replace("{prompt}", test.input.strip())
        return f"{_as_plain_text(test.earlier)}Question: {text}{listed}\nAnswer:"

    solved = [
        f"{question(example)} {example.choices[ascii_uppercase.index(right_letter(example))]}\n\n"
        for example in suite.examples_for(test)[: protocol.few_shot]
        if example.choices
    ]
    choices = as_shown(test, protocol).choices
    system = _as_plain_text(test.but(earlier=()).opening)
    return system + "".join(solved) + question(test), [f" {choice}" for choice in choices]


def _as_plain_text(messages: Sequence[Message]) -> str:
    forms = {"user": "Question: {}\n", "assistant": "Answer: {}\n\n"}
    return "".join(forms.get(said.role, "{}\n\n").format(said.content.strip()) for said in messages)


def _labels(protocol: Protocol) -> list[str]:
    digits = [str(number) for number in range(1, len(ascii_uppercase) + 1)]
    return digits if protocol.label_format == "digit" else list(ascii_uppercase)


def _options(test: Test, protocol: Protocol) -> str:
    form, _, _ = _LABEL_FORMATS[protocol.label_format]
    labelled = zip(_labels(protocol), as_shown(test, protocol).choices, strict=False)
    return "\n".join(f"{form.format(label)} {choice}" for label, choice in labelled)


def _solution(example: Test, protocol: Protocol) -> str:
    """Return the target, in the form in which the question asks for it."""
    if example.choices and example.scorer == "choice":
        _, _, form = _LABEL_FORMATS[protocol.label_format]
        at = ascii_uppercase.index(right_letter(as_shown(example, protocol)))
        return form.format(_labels(protocol)[at])
    if example.scorer == "code":
        return f"```python\n{example.target.rstrip()}\n```"
    return f"Answer: {example.target}" if "Answer:" in example.input else example.target


def transcript(test: Test, prompt: str) -> str:
    """Write a test's prompt for people: alone, or by role among all else that the test says."""
    if not (test.opening or test.turns):
        return prompt
    roles = [message.role for message in test.opening] + ["user"] * (1 + len(test.turns))
    return "\n\n".join(map("{}: {}".format, roles, test.but(input=prompt).texts))


def targets_text(test: Test) -> str:
    """Write a test's targets for people: any of a line is right, and each turn has a line."""
    lines = [" | ".join(turn.targets) for turn in test.by_turn()]
    if not test.turns:
        return lines[0]
    return "\n".join(f"turn {number}: {line}" for number, line in enumerate(lines, 1) if line)


def right_letter(test: Test) -> str:
    if not test.choices:
        raise BadTest(
            "the scorer 'choice' needs options.",
            "List them under 'choices', or use another scorer.",
        )
    letters = list(ascii_uppercase[: len(test.choices)])
    if (letter := test.target.strip("().").upper()) in letters:
        return letter
    if test.choices.count(test.target) == 1:
        return letters[test.choices.index(test.target)]
    raise BadTest(
        f"the target {test.target[:80]!r} does not name one option.",
        f"Give its letter, A to {letters[-1]}, or its exact text. A position is not enough: "
        "some files count from 0 and others from 1.",
    )
