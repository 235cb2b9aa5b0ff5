from whybench.scoring.scorers import text


def test_the_pattern_is_searched_for_as_written(graded):
    assert graded("regex", r"\d{4}$", "It was 1969\n").answer == "1969"
    assert graded("regex", "HELLO", "hello").score == 0


def test_a_match_that_reaches_the_cut_is_stalled(graded):
    assert graded("regex", "^yes$", "yes", finished=False).outcome == "stalled"
    assert graded("regex", "^yes", "yes, and then", finished=False).score == 1


def test_a_runaway_pattern_is_ungraded(graded, monkeypatch):
    monkeypatch.setattr(text, "SEARCH_LIMIT_S", 0.05)
    grade = graded("regex", "(a+)+$", "a" * 60 + "b")
    assert (grade.outcome, grade.score) == ("ungraded", None)
    assert "simplify" in grade.why
