import pytest


@pytest.mark.parametrize(
    ("scorer", "target", "reply", "score"),
    [
        ("exact", "Paris", " **paris**.\n", 1),
        ("exact", "Paris", "The answer is Paris.", 1),
        ("exact", "café", "cafe\u0301", 1),
        ("exact", "Paris", "Not Paris", 0),
        ("exact", "007", "7", 0),
        ("exact", ".5", "5", 0),
        ("exact", "*", "!", 0),
        ("contains", "New York", "It is new\nyork, I think.", 1),
        ("contains", "北京", "首都是北京。", 1),
        ("contains", "서울", "서울입니다.", 1),
        ("contains", "C++", "Use C++17.", 1),
        ("contains", "no", "I know.", 0),
        ("contains", "18", "318, 18.5, -18 or 18,000", 0),
    ],
)
def test_text_is_compared_as_a_reader_would(graded, scorer, target, reply, score):
    grade = graded(scorer, target, reply)
    assert (grade.outcome, grade.score) == ("scored", score)


@pytest.mark.parametrize(
    ("scorer", "reply", "outcome"),
    [
        ("exact", "18", "stalled"),
        ("contains", "It is 18", "stalled"),
        ("contains", "It is 18.", "stalled"),
        ("contains", "It is 18 and", "scored"),
    ],
)
def test_what_more_tokens_could_have_changed_is_stalled(graded, scorer, reply, outcome):
    assert graded(scorer, "18", reply, finished=False).outcome == outcome
