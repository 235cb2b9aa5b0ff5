import math

import pytest

from tests.analysis.builders import study_lines
from tests.analysis.speed.rounds import SERVER, a_test, arm, round_of
from whybench.analysis.ladder import ladder_of

TOP, LOW = arm("top", "Q8_0", 8.5), arm("low", "Q4_K_M", 6.17)
QUESTIONS = [a_test(str(number)) for number in range(4)]


def says(text, score=1.0):
    return {"reply": text, "tokens": tuple(text), "score": score}


def ladder(fill, arms=(LOW, TOP), tests=QUESTIONS, repeats=1):
    return ladder_of(*round_of(arms, tests, fill, repeats=repeats))


def test_the_top_rung_has_the_most_bits_whatever_its_name_or_score():
    arms = [arm("a", "Q5_0", 5.9), arm("b", "Q4_K_M", 6.17), arm("c", "Q2_K", 5.1)]
    result = ladder(lambda t: says(t.arm, float(t.arm == "c")), arms, repeats=2)
    assert [(r.arm, r.top, r.score_change) for r in result.rungs] == [
        ("b", "b", None),
        ("a", "b", 0),
        ("c", "b", 100),
    ]
    assert "c scores 100.0 points above b" in result.findings[1].summary


def test_replies_are_compared_token_by_token():
    replies = {"0": "abcd", "1": "xbcd", "2": "abxd", "3": "abc"}
    low = ladder(lambda t: says(replies[t.test] if t.arm == "low" else "abcd")).rungs[1]
    assert (low.replies_compared, low.identical_share, low.first_diverging_token) == (4, 0.25, 3)
    assert [(each.test, each.token) for each in low.divergences] == [("1", 1), ("2", 3), ("3", 4)]


def test_a_failure_is_neither_a_different_reply_nor_a_lost_point():
    failed = {"outcome": "error", "score": None, "reply": ""}
    result = ladder(lambda t: failed if (t.arm, t.test) == ("low", "0") else says("a"))
    low = result.rungs[1]
    assert (low.replies_compared, low.identical_share, low.score_change) == (3, 1, 0)
    assert result.findings[0].verdict == "ruled-out"


def test_sampled_replies_are_not_compared():
    arms = [arm("top", temperature=1), arm("low", "Q4_0", 4.5, temperature=1)]
    result = ladder(lambda t: says(t.arm), arms, repeats=2)
    assert (result.rungs[1].identical_share, result.findings[0].verdict) == (None, "undecided")


def test_drift_counts_gains_and_losses_alike_and_weighs_passages_by_their_tokens():
    passages = [a_test(name, measure="likelihood") for name in ("long", "short")]
    logprobs = {
        ("top", "long"): (-1, -2, -3),
        ("low", "long"): (-1.3, -1.7, -3),
        ("top", "short"): (-2,),
        ("low", "short"): (-3,),
    }
    result = ladder(
        lambda t: {"score": None, "logprobs": (logprobs[t.arm, t.test],)}, tests=passages
    )
    top, low = result.rungs
    assert low.drift == pytest.approx(1.6 / 4)
    assert [each.change for each in low.passages] == pytest.approx([0, -1])
    assert (top.perplexity, low.perplexity) == pytest.approx((math.exp(2), math.exp(2.25)))
    assert (low.score, low.identical_share, result.findings) == (None, None, ())


@pytest.mark.parametrize(
    ("tests", "lost", "repeats", "is_steady", "verdict", "command"),
    [
        (4, 1, 1, True, "undecided", "whybench round --from made-up --repeats 2"),
        (4, 1, 2, True, "found", None),  # exact on this suite
        (4, 0, 2, True, "ruled-out", None),
        (4, 1, 2, False, "undecided", None),
        (40, 20, 1, True, "found", None),
        (400, 0, 1, True, "ruled-out", None),
    ],
)
def test_the_verdict_on_a_rungs_score(tests, lost, repeats, is_steady, verdict, command):
    def fill(trial):
        is_lost = trial.arm == "low" and int(trial.test) < lost
        return says(trial.arm + ("" if is_steady else str(trial.repeat)), float(not is_lost))

    result = ladder(fill, tests=[a_test(str(n)) for n in range(tests)], repeats=repeats)
    (finding,), low = result.findings, result.rungs[1]
    assert (finding.arm, finding.verdict, finding.model_dump()["next"]) == ("low", verdict, command)
    assert low.score_change == pytest.approx(-100 * lost / tests)
    assert low.score_change_interval[0] < low.score_change < low.score_change_interval[1]


def test_each_model_has_a_ladder_of_its_own():
    others = [arm("n-top", model="n"), arm("n-low", "Q4_0", 4.5, model="n")]
    result = ladder(lambda _: says("a"), [TOP, *others, LOW])
    assert [rung.top for rung in result.rungs] == ["top", "top", "n-top", "n-top"]
    assert sum(line.startswith("Quant ladder of") for line in study_lines(ladder=result)) == 2


@pytest.mark.parametrize(
    "other",
    [
        arm("b", "4bit", 4.5),
        arm("b", "Q4_0", 4.5, model="n"),
        arm("b", "Q4_0", 4.5, top_k=5),
        arm("b", threads=1),
        arm("b", engine=SERVER),
    ],
)
def test_arms_that_differ_in_more_than_the_quant_or_not_in_it_are_no_ladder(other):
    assert ladder(lambda _: says("a"), [TOP, other]) is None


def test_the_table_shows_what_is_unknown_as_unknown():
    text = "\n".join(study_lines(ladder=ladder(lambda t: {"reply": t.arm})))
    row = next(line for line in text.splitlines() if "0 of 4" in line)
    assert row.split()[0] == "low"
    assert row.split()[-2:] == ["–", "–"]
