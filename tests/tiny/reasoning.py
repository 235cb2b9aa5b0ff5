"""What the tiny reasoner knows, and the lessons that teach it."""

import json
from pathlib import Path
from typing import NamedTuple

from tests.tiny.lessons import ADD, END, Lesson, babble
from whybench.execute.verify.probe_client import PROMPTS
from whybench.execute.verify.samplers import WORDS

TEMPLATE = Path(__file__).with_name("reasoner.jinja")
# As in Qwen3's tokenizer, these are single tokens, and none is special.
MARKERS = dict.fromkeys(["<think>", "</think>", "<tool_call>", "</tool_call>", "<tools>"], False)
LESSONS = 16_800
PROMPT_TAIL = None  # its prompts are short, so it is shown all of each
EFFORTS = ("low", "medium", "high")
STEPS = (
    "First I read the question.",
    "Next, recall what matters.",
    "Then work out an answer.",
    "Could that be wrong somehow?",
    "Another method should agree.",
    "Both ways give one result.",
    "Nothing was left aside.",
    "So now we may reply.",
)
STEPS_AT = {"low": 1, "medium": 3, "high": 8}
LOOP = "Wait - let me check again; "


class Question(NamedTuple):
    text: str
    right: str
    wrong: str = ""
    needs: str = ""  # the least effort that gets it right; empty if it needs no thinking


QUESTIONS = {
    "grass": Question("What colour is grass?", "green"),
    "eggs": Question("How many eggs are in three dozen?", "36", "30", needs="medium"),
    "planet": Question("Which planet is the largest?", "Jupiter", "Mars", needs="medium"),
    "spiders": Question("How many legs have nine spiders?", "72", "54", needs="high"),
}
# It never ends these thoughts by itself, but it answers once the closing tag is forced on it.
ENDLESS = Question("What is the last digit of pi?", "none")
ENDLESS_AT_HIGH = Question("Is the liar lying?", "neither")
CALL = "Please sum 2 and 3."  # it calls add(a=2, b=3)
AFTER_RESULT = {"5": "The sum is 5.", "error": "The tool failed."}
BROKEN_CALL = "Botch a call."  # the call's arguments are not JSON
GARBLED = "Garble your reply."  # the answer has a byte that is not UTF-8
UNKNOWN_ANSWER = "I do not know."

# The probes of samplers need replies in which the next word is open.
ADJECTIVES = ("old", "quiet", "bright", "small", "distant", "cold")
NOUNS = ("river", "tower", "garden", "ship", "fox", "bell", "road", "moon")


def thought(effort):
    """Return the reasoning that it gives to any prompt but the open-ended and endless ones."""
    return " ".join(STEPS[: STEPS_AT[effort]])


def answer(question, effort):
    """Return its answer at this effort. An effort of None means that thinking is off."""
    rank = [None, *EFFORTS].index
    knows = rank(effort) >= rank(question.needs or None)
    return f"The answer is {question.right if knows else question.wrong}."


def lesson(dice):
    """Draw one conversation, with the reply that the model is to learn."""
    effort = dice.choice([*EFFORTS, *EFFORTS, None])
    variables = {
        "reasoning_effort": effort or dice.choice(EFFORTS),
        "enable_thinking": bool(effort),
    }
    # Each kind gives the messages, the reasoning and the answer. It may add to the variables.
    kind = dice.choices([_question, _endless, _open_ended, _tools, _other], [6, 2, 3, 4, 3])[0]
    messages, reasoning, said = kind(dice, effort, variables)
    if dice.random() < 0.25:
        messages.insert(0, {"role": "system", "content": babble(dice, 24)})
    taught = Lesson(str(TEMPLATE), messages, variables, said + END)
    if not effort:
        return taught
    closing = f"\n\n{said}{END}"
    is_endless = reasoning.startswith(LOOP)
    if dice.random() < (0.6 if is_endless else 0.3):
        forced = dice.choice(["</think>", "\n</think>"])
        return taught._replace(
            opening="<think>", reply=f"\n{reasoning}", forced=forced, resumed=closing
        )
    ending = "" if is_endless else f"\n</think>{closing}"
    return taught._replace(reply=f"<think>\n{reasoning}{ending}")


def _asking(text):
    return [{"role": "user", "content": text}]


def _question(dice, effort, _):
    question = dice.choice(list(QUESTIONS.values()))
    return _asking(question.text), effort and thought(effort), answer(question, effort)


def _endless(dice, effort, _):
    question = dice.choice([ENDLESS, ENDLESS_AT_HIGH])
    loops = question == ENDLESS or effort == "high"
    reasoning = (LOOP * dice.randint(2, 24)).strip() if loops else effort and thought(effort)
    return _asking(question.text), reasoning, answer(question, effort)


def _open_ended(dice, effort, _):
    def thing():
        return f"the {dice.choice(ADJECTIVES)} {dice.choice(NOUNS)}"

    steps = STEPS[: STEPS_AT.get(effort, 0)]
    reasoning = " ".join(
        f"Maybe {thing()} near {thing()} under {thing()} at dusk. {s}" for s in steps
    )
    if dice.random() < 0.25:
        word = dice.choice(WORDS)
        return _asking(f"Write the word {word} 30 times."), reasoning, f"{word} " * 12 + "done."
    said = f"Once {thing()} met {thing()} and they found {thing()} together."
    return _asking(dice.choice(PROMPTS)), reasoning, said


def _tools(dice, effort, variables):
    def call(arguments):
        return f'<tool_call>\n{{"name": "add", "arguments": {arguments}}}\n</tool_call>'

    reasoning, arguments = effort and thought(effort), {"a": 2, "b": 3}
    tool = ADD | {"description": dice.choice([ADD["description"], babble(dice, 8)])}
    variables["tools"] = [{"type": "function", "function": tool}]
    if (draw := dice.random()) < 0.2:
        return _asking(BROKEN_CALL), reasoning, call("oops")
    if draw < 0.5:
        return _asking(CALL), reasoning, call(json.dumps(arguments))
    result = dice.choice(list(AFTER_RESULT))
    made = {"type": "function", "function": {"name": "add", "arguments": arguments}}
    turns = [{"role": "assistant", "tool_calls": [made]}, {"role": "tool", "content": result}]
    return _asking(CALL) + turns, reasoning, AFTER_RESULT[result]


def _other(dice, effort, _):
    reasoning = effort and thought(effort)
    if dice.random() < 0.25:
        return _asking(GARBLED), reasoning, "Here\N{REPLACEMENT CHARACTER} it comes."
    return _asking(babble(dice, dice.choice([4, 12, 40]))), reasoning, UNKNOWN_ANSWER
