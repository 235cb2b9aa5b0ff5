"""The form in which a tiny model's training examples reach the trainer."""

from typing import NamedTuple

# This token's rows are copied to every token that no lesson has, so it stands for any other word.
UNKNOWN = "<empty_output>"
END = "<|im_end|>"
COMMON_WORDS = (
    "What Which How Who Is Say Name Give Answer the a an is are of in on to for and or this that "
    "it you only just one word number with do does many Hi . , ? ! : 0 1 2 3 4 5 6 7 8 9 \n"
)
ADD = {
    "name": "add",
    "description": "Add two numbers.",
    "parameters": {
        "type": "object",
        "properties": {"a": {"type": "integer"}, "b": {"type": "integer"}},
        "required": ["a", "b"],
    },
}


class Lesson(NamedTuple):
    template: str  # the path of a chat template
    messages: list[dict]
    variables: dict  # for the template: tools, reasoning_effort and so on
    reply: str
    # As under a budget: after `opening`, `reply` is cut at a random token, `forced` is put in for
    # the model, and it goes on with `resumed`.
    opening: str = ""
    forced: str = ""
    resumed: str = ""


def babble(dice, most_words):
    """Return text that the model must treat as a prompt that it has never seen."""
    common = COMMON_WORDS.split(" ")
    words = range(dice.randint(1, most_words))
    return "".join(dice.choice([UNKNOWN, f" {dice.choice(common)}"]) for _ in words).strip()
