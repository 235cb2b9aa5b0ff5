from tests.analysis.builders import made_up
from tests.exchange.helpers import imported, saved_as, write
from whybench.analysis.round_findings import summarise
from whybench.reports.terminal.round import list_text, round_text


def test_a_round_of_speed_tests_says_nothing_of_scores_or_replies(tmp_path):
    record, trials = made_up(("fixed", "reversed"), lambda _: {"outcome": "scored", "score": None})
    (suite,) = record.suites
    timed = suite.but(tests=tuple(test.but(measure="speed") for test in suite.tests))
    summary = summarise(saved_as(tmp_path, record.but(suites=(timed,)), trials).load())
    assert "Measurements only (6 measured)" in round_text(summary)
    subjects = {finding.subject for finding in summary.findings if finding.topic == "position"}
    assert subjects == {"speed", "memory"}


def test_a_round_of_many_arms_takes_a_short_line_in_the_list(tmp_path):
    rows = [{"model": f"m{number}", "item": "a", "score": number / 50} for number in range(50)]
    listing = list_text([summarise(imported(tmp_path, write(tmp_path / "a.jsonl", rows)).load())])
    assert "0.0 to 98.0 (50 arms)" in listing
    assert max(map(len, listing.splitlines())) < 100
