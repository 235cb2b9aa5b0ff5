import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whybench.chat.reasoning import (
    UNKNOWN_MARKUP,
    Tags,
    TurnMarkup,
    mentions_reasoning,
    split_reasoning,
)

ANALYSIS = "<|channel|>analysis<|message|>"
FINAL = "<|end|><|start|>assistant<|channel|>final<|message|>"
MARKUPS = [
    ("<think>", "</think>"),
    ("<thinking>", "</thinking>"),
    ("[THINK]", "[/THINK]"),
    ("<seed:think>", "</seed:think>"),
    ("<|channel>thought\n", "<channel|>"),
    (ANALYSIS, FINAL),
]
prose = st.text("ab 1.\n<>|é", max_size=30)


@settings(derandomize=True, deadline=None, max_examples=60)
@given(st.sampled_from(MARKUPS), prose, prose)
def test_every_markup_splits_alike_whoever_opens_it(markup, thought, answer):
    opening, closing = markup
    expected = (thought.strip(), answer.strip(), True)
    assert split_reasoning(opening + thought + closing + answer) == expected
    assert split_reasoning(thought + closing + answer, opened=True) == expected
    assert split_reasoning(thought + closing + answer) == expected


@pytest.mark.parametrize(("opening", "closing"), MARKUPS)
def test_reasoning_cut_off_anywhere_leaves_no_answer(opening, closing):
    reply = f"{opening}6 x 3 is 18, but wait{closing}"
    for cut in range(len(opening), len(reply)):
        assert split_reasoning(reply[:cut])[1:] == ("", False)


def test_a_tag_that_the_prompt_opened_and_nothing_closed_leaves_no_answer():
    assert split_reasoning("Could be A.", opened=True) == ("Could be A.", "", False)


@pytest.mark.parametrize(
    "text", ["", "  18 \n", "Use the `<think>` tag.", "<s>old</s>", "analysis"]
)
def test_text_without_markup_is_unchanged(text):
    assert split_reasoning(text) == ("", text, True)


@pytest.mark.parametrize(
    ("reply", "reasoning", "answer"),
    [
        ("<think>a</think>It is <think>b</think>18", "a\n\nb", "It is 18"),
        ("<think>a</think>20? No.</think>18", "a\n\n20? No.", "18"),
        ("<think>[/THINK] ends it</think>18", "[/THINK] ends it", "18"),
        ("<think></think>18<|im_end|>\n<|im_start|>user\nAnd 19?", "", "18"),
        ("18</s>", "", "18"),
        (f"{ANALYSIS}Maybe 9{FINAL}12<|return|>", "Maybe 9", "12"),
        ("<|channel|>final <|constrain|>json<|message|>{}", "", "{}"),
        ("analysisMaybe 9assistantfinal12", "Maybe 9", "12"),
    ],
)
def test_only_what_is_meant_for_the_user_is_the_answer(reply, reasoning, answer):
    assert split_reasoning(reply) == (reasoning, answer, True)


def test_only_a_tag_at_the_end_of_the_prompt_opens_reasoning():
    opens_reasoning = UNKNOWN_MARKUP.opens_reasoning
    assert opens_reasoning("<|im_start|>assistant\n<think>\n")
    assert not opens_reasoning("<|im_start|>assistant\n<think>\n\n</think>\n\n")
    assert not opens_reasoning("What is <think>?<|im_end|>\n<|im_start|>assistant\n")


def test_a_reasoning_model_is_known_by_its_template():
    assert mentions_reasoning("{{ content.split('</think>')[-1] }}")
    assert mentions_reasoning("{% if enable_thinking %}")
    assert not mentions_reasoning("You think carefully. {{ message.content }}")


@pytest.mark.parametrize("text", ["analysis_result = 3", "analysisResult = 3", "thought\nthing"])
def test_an_answer_may_start_like_reasoning_that_has_lost_its_tags(text):
    assert split_reasoning(text).answer == text
    other_family = TurnMarkup(reasoning=Tags("<think>", "</think>"))
    assert split_reasoning(text, other_family, cut_off=True).answer == text


@pytest.mark.parametrize("text", ["<a><response>ok</response></a>", "Use a <sep> token. Answer: B"])
def test_an_answer_keeps_its_own_tags_although_the_template_has_the_same(text):
    markup = TurnMarkup(answer=Tags("<response>", "</response>"), end="<sep>")
    assert split_reasoning(text, markup).answer == text
