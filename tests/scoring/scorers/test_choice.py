import pytest

PLANETS = ("Venus", "Mars", "Jupiter", "Saturn")


@pytest.mark.parametrize(
    "reply",
    [
        "ANSWER: $B$",
        "ANSWER: **B**",
        "The answer is B, though I nearly chose D.",
        "(b)",
        "B. Mars\n\nExplanation:\nA. Venus is yellow\nC. Jupiter is striped",
        "A. Venus - no\nB. Mars - correct\nC. Jupiter - no",
        "The answer is a planet called Mars.",
        "I'd go with B over C.",
        "Option A is incorrect. Option B is the correct answer. Option C is far.",
        "The answer is C. Actually, it's B.",
    ],
)
def test_the_option_that_is_meant_is_read(graded, reply):
    assert graded("choice", "B", reply, choices=PLANETS).score == 1
    assert graded("choice", "Mars", reply, choices=PLANETS).score == 1
    assert graded("choice", "A", reply, choices=PLANETS).score == 0


@pytest.mark.parametrize(
    "reply",
    [
        "A. Mars",
        "A. Venus\nB. Mars\nC. Jupiter\nD. Saturn",
        "Answer:\nA. Venus\nB. Mars",
        "A planet is red when it rusts.",
        "Both B and C are correct.",
        "The answer is B. Mars or C. Jupiter",
        "I don't think the answer is B.",
        "It is not Mars.",
    ],
)
def test_a_reply_that_picks_no_single_option_is_unparsed(graded, reply):
    assert graded("choice", "B", reply, choices=PLANETS).outcome == "unparsed"


def test_the_pronoun_is_not_the_ninth_option(graded):
    ten = tuple(f"item {number}" for number in range(10))
    assert graded("choice", "B", "B, I think. I like it.", choices=ten).answer == "B"
    assert graded("choice", "I", "I believe the answer is I.", choices=ten).answer == "I"


@pytest.mark.parametrize(
    ("reply", "outcome"),
    [("Answer: B", "stalled"), ("Let me consider Mars and", "stalled"), ("B. Mars is a", "scored")],
)
def test_a_cut_off_reply_counts_only_with_a_clear_answer(graded, reply, outcome):
    assert graded("choice", "B", reply, choices=PLANETS, finished=False).outcome == outcome
