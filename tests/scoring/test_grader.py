from itertools import islice

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests import labelled_replies as labels
from whybench.chat.reasoning import split_reasoning
from whybench.scoring.grader import SCORERS

OPTIONS = ("1", "2")
PIECES = [
    "answer is ",
    "Answer:",
    "\\boxed{",
    "\\frac{",
    "A",
    " or ",
    "one ",
    "Antwort ist ",
    "答案是",
    "<answer>",
    "</answer>",
    *"万千五",
    *"}10/.,-e^=*( \n٣\u0131",
]
needs_labels = pytest.mark.skipif(not labels.DATA.is_dir(), reason="no labelled replies here")


@pytest.mark.parametrize(
    ("scorer", "target", "choices", "problem"),
    [
        ("exat", "a", (), "Did you mean 'exact'"),
        ("regex", "(a", (), "not a valid regular expression"),
        ("number", "18 eggs", (), "not a number"),
        ("number", "1/0", (), "not a number"),
        ("choice", "A", (), "needs options"),
        ("choice", "C", ("x", "y"), "A to B"),
        ("choice", "1", ("x", "y"), "count from 0"),
    ],
)
def test_a_test_that_no_reply_could_pass_is_found(checked, scorer, target, choices, problem):
    assert problem in checked(scorer, target, choices=choices)


@pytest.mark.parametrize("scorer", sorted(SCORERS.keys() - {"code", "judge", "tool_call"}))
@pytest.mark.parametrize(("finished", "outcome"), [(True, "unparsed"), (False, "stalled")])
def test_an_empty_answer_is_a_zero_of_its_own_kind(graded, scorer, finished, outcome):
    options = {"words": 0, "source": "check = max"}
    grade = graded(scorer, "1", "\n", finished=finished, choices=OPTIONS, options=options)
    assert (grade.outcome, grade.score) == (outcome, 0)


def test_a_stop_applies_to_the_answer_alone(graded):
    answer = split_reasoning("<think>Plan.\n\nAdd.</think>42").answer
    assert graded("number", "42", answer, stop=("\n\n",)).score == 1


def test_an_answer_cut_by_its_stop_is_finished(graded):
    assert graded("exact", "42", "\n\n42\n\nNext", finished=False, stop=("\n\n",)).score == 1


@settings(derandomize=True, deadline=None, max_examples=100)
@given(st.lists(st.sampled_from(PIECES), max_size=15).map("".join), st.booleans())
def test_no_reply_makes_a_scorer_fail(graded, reply, finished):
    for scorer in ("number", "choice", "exact", "contains", "answer"):
        assert graded(scorer, "1", reply, finished=finished, choices=OPTIONS).outcome != "ungraded"


@pytest.mark.parametrize("scorer", ["number", "choice", "answer"])
def test_a_long_looping_reply_is_graded(graded, scorer):
    reply = "".join(piece * (20_000 // len(piece)) for piece in ("answer is ", "\\boxed{", *"1 ("))
    assert graded(scorer, "1", reply, choices=OPTIONS).outcome != "ungraded"


@pytest.mark.parametrize("scorer", ["number", "choice", "exact", "contains", "math", "answer"])
def test_replies_of_many_layouts_and_languages_get_their_labels(scorer):
    own = [one for one in labels.replies_in(labels.VARIED_REPLIES) if one.test.scorer == scorer]
    assert own
    assert [one.reply for one in labels.disagreements(own)] == []


@pytest.mark.parametrize(
    ("scorer", "reply"),
    [
        ("number", "Die Antwort ist 3.125."),
        ("number", "答案是16或18。"),
        ("number", "So he has n + 1 coins."),
        ("choice", "Die Antwort ist A und B."),
        ("answer", "The answer is 1 or 2."),
    ],
)
def test_an_ambiguous_reply_is_unparsed_and_not_guessed_at(graded, scorer, reply):
    assert graded(scorer, "1", reply, choices=OPTIONS).outcome == "unparsed"


@pytest.mark.parametrize(
    ("reply", "asked", "outcome"),
    [
        ("Answer: Lima", {"finished": False}, "stalled"),
        ("Answer: Lima\nIt lies on", {"finished": False}, "scored"),
        ("The capital is Lima.", {"extraction": "strict"}, "unparsed"),
        ("Well.\nRespuesta: Lima", {"extraction": "strict"}, "scored"),
        ("Lima.", {"extraction": "strict"}, "scored"),
    ],
)
def test_a_text_answer_must_be_whole_and_if_strict_marked(graded, reply, asked, outcome):
    grade = graded("answer", "Lima", reply, **asked)
    assert (grade.outcome, grade.score) == (outcome, outcome == "scored")


@needs_labels
def test_number_agrees_with_the_published_gsm8k_labels():
    # A step of 11 takes from all four models in turn; the benchmark reads every label.
    sample = list(islice(labels.gsm8k_solutions(labels.DATA), 0, None, 11))
    assert len(labels.disagreements(sample)) < 0.005 * len(sample)


@needs_labels
def test_scorers_agree_with_the_labels_of_hard_replies():
    assert labels.disagreements(labels.hard_replies(labels.DATA)) == []
