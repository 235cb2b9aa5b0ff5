"""A round's answer, and what follows it, in the terminal and at the top of its report."""

import re
import shlex

import pytest

import whybench
from tests.reports.written import arm, graded, index_of, suite, words, write
from whybench.exchange import alerts
from whybench.progress import Progress
from whybench.records.telemetry import Telemetry

BOTH = ("fixed", "reversed")
# Each arm's number of right answers out of 18, and its peak memory in GB.
NIGHT = {
    ("small", "Q4_0"): (2, 1),
    ("small", "Q8_0"): (12, 2),
    ("large", "Q4_0"): (13, 4),
    ("large", "Q8_0"): (14, 8),
}


def quantised(model, quant, name=None):
    own = arm(name or f"model=owner/{model},quant={quant}", f"owner/{model}")
    bits, source = float(quant[1]), own.weights.sha256
    weights = {"quant": quant, "bits_per_weight": bits, "sha256": model + quant}
    return own.but(weights=own.weights.but(**weights, source_sha256=source))


def write_night(results, more=lambda trial: {}, **fields):
    arms = {quantised(*key).name: figures for key, figures in NIGHT.items()}

    def fill(trial):
        right, gigabytes = arms[trial.arm]
        readings = Telemetry(peak_memory_bytes=gigabytes * 10**9, peak_memory_source="RSS")
        return graded(index_of(trial) < right) | {"telemetry": readings} | more(trial)

    made = [quantised(*key) for key in NIGHT]
    return write(results, "night", fill, arms=made, suites=[suite(18)], **fields)


def show(results, reference="latest", **flags):
    return whybench.load(reference, results=results).text(**flags)


def commands_in(text):
    return re.findall(r"whybench .*", text)


@pytest.mark.parametrize("where", ["terminal", "report", "post", "alert"])
def test_two_models_at_two_quants_get_a_winner_and_advice(results, report, where, monkeypatch):
    write_night(results, orders=BOTH)
    sent = []
    monkeypatch.setattr(alerts, "notify", lambda urls, title, body, progress: sent.append(body))
    alerts.with_alerts([], Progress(), lambda: whybench.load(results=results)._summary)
    text = {
        "terminal": lambda: show(results),
        "report": lambda: words(report(), "score"),
        "post": lambda: report(markdown=True).partition("Can it be trusted")[0],
        "alert": lambda: sent[0],
    }[where]()
    assert "large Q8_0 scored best: 77.8 of 100." in text
    assert "may be luck: 18 tests cannot tell it from large Q4_0 and small Q8_0." in text
    assert "Run large Q8_0, which needs 8.0 GB." in text
    assert "the best with less memory is large Q4_0: it scored 72.2 in 4.0 GB." in text
    assert "model=" not in text
    if where != "alert":
        assert re.search(r"1\. small Q4_0\W+11\.1\W+worse\W+1\.0 GB\W+40\.0", text)


def test_the_json_has_the_answer_under_the_stored_names(results):
    write_night(results)
    answer = whybench.load(results=results).to_dict()["answer"]
    assert (answer["best"], answer["lead_is_real"]) == ("model=owner/large,quant=Q8_0", False)
    assert answer["smaller"] == "model=owner/large,quant=Q4_0"
    assert whybench.load("night:1", results=results).to_dict()["answer"] is None


def test_a_cheaper_arm_that_came_close_is_recommended_with_what_it_may_lose(results):
    def fill(trial):
        size, right = (10**9, 24) if trial.arm == "b" else (8 * 10**9, 25)
        readings = Telemetry(peak_memory_bytes=size, peak_memory_source="RSS")
        return graded(index_of(trial) < right) | {"telemetry": readings}

    write(results, fill=fill, arms=[arm("a"), arm("b")], suites=[suite(25)])
    assert "If only the score matters, run a.\nTo save memory, run b (1.0 GB against" in show(
        results
    )
    assert "It scored 4.0 points lower here, and could be up to" in show(results)


def test_a_real_lead_is_called_so(results):
    write(
        results, fill=lambda t: graded(t.arm == "b"), arms=[arm("a"), arm("b")], suites=[suite(9)]
    )
    assert show(results).startswith(
        "b scored best: 100.0 of 100.\nIts lead of 100.0 points is real"
    )


def test_a_tie_is_not_called_equality_and_unknown_costs_stay_unknown(results, report):
    unknown = {"telemetry": Telemetry(), "total_s": None, "completion_tokens": None}
    write(results, fill=lambda _: unknown, arms=[arm("a"), arm("b")])
    assert "A tie on 4 tests does not show that they are equally good." in show(results)
    assert "Costs are unknown" in show(results)
    assert "Score against cost" not in report()


def test_memory_that_was_read_in_two_ways_is_not_compared(results):
    def fill(trial):
        size, source = (10**9, "RSS") if trial.arm == "b" else (8 * 10**9, "GPU")
        return {"telemetry": Telemetry(peak_memory_bytes=size, peak_memory_source=source)}

    write(results, fill=fill, arms=[arm("a"), arm("b")])
    assert "To save memory" not in show(results)


def test_an_unfinished_round_says_so_and_offers_only_to_finish(results):
    def fill(trial):
        return None if (trial.arm, trial.test) == ("b", "t3") else graded(trial.arm == "a")

    write(results, fill=fill, arms=[arm("a"), arm("b")])
    text = show(results)
    assert "a scored best so far" in text
    assert "Only 3 of the 4 tests have a score in every compared arm." in text
    assert [command.split()[1] for command in commands_in(text)] == ["resume"]
    assert "clean" not in text


@pytest.mark.parametrize("orders", [("fixed",), BOTH])
@pytest.mark.parametrize("tests", [1, 4])
def test_a_clean_round_says_so_and_lists_no_effect_that_was_not_seen(
    results, report, orders, tests
):
    write(results, suites=[suite(tests)], orders=orders)
    assert "The round is clean" in show(results)
    for text in (show(results), words(report()), report(markdown=True)):
        assert not re.search("confounded|undecided", text, re.I)
        assert re.search(r"Not measured\W+heat", text)
        assert ("effect of test order" in text) == (tests > 1 and orders != BOTH)
    if orders == BOTH:
        return
    findings = whybench.load(results=results).to_dict()["findings"]
    assert ("confounded" in {each["verdict"] for each in findings}) == (tests > 1)
    assert ("too little data to rule out" in show(results, everything=True)) == (tests > 1)


def test_of_many_problems_one_gets_a_command_and_all_keeps_the_rest(results):
    write_night(results, lambda trial: {"reply": f"after {trial.position}"}, orders=BOTH)
    brief, whole = show(results), show(results, everything=True)
    assert "Needs attention" in brief
    assert "clean" not in brief
    assert (len(commands_in(brief)), len(commands_in(whole))) == (1, 4)
    assert ("Quant ladder" in brief, "Quant ladder" in whole) == (False, True)
    assert "model=" not in brief
    words_typed = shlex.split(commands_in(brief)[0])
    picked = whybench.load(words_typed[words_typed.index("--from") + 1], results=results)
    assert [each["label"] for each in picked.to_dict()["arms"]] == ["small Q4_0"]


def test_a_doubt_that_all_arms_share_takes_one_line(results):
    def fill(trial):
        return {"telemetry": Telemetry(background_cpu_cores=1 + "abc".index(trial.arm) / 5)}

    write(results, fill=fill, arms=[*map(arm, "abc")])
    [line] = [line for line in show(results).splitlines() if "throughout" in line]
    assert line.startswith("  a: Other programs")
    assert line.endswith("2 more arms had a similar problem.")
    assert show(results, everything=True).count("throughout") == 3


def test_show_all_prints_what_show_leaves_out(lab):
    write(lab.folder / "results", orders=BOTH)
    said = "Ruled out: an effect of order on score"
    assert [said in lab.run("show", *flags).stdout for flags in ([], ["--all"])] == [False, True]


def test_an_arm_that_would_not_load_is_named_with_its_log_and_not_ranked(results):
    arms = [arm("a"), arm("b"), arm("huge", failure="Out of memory.\nThe log's last line")]
    write(results, fill=lambda trial: None if trial.arm == "huge" else {}, arms=arms)
    text = show(results)
    assert "Not compared, for lack of scored tests: huge." in text
    assert "  huge would not load. Out of memory.\n  The log's last line\n" in text


def test_replies_that_hit_the_limit_need_attention(results):
    stall = {"outcome": "stalled", "score": 0}
    write_night(
        results, lambda t: stall if t.test == "t0" and t.arm.endswith("ge,quant=Q4_0") else {}
    )
    text = show(results)
    assert "1 of 72 replies hit the token limit before giving an answer" in text
    assert "(1 from large Q4_0)" in text


@pytest.mark.parametrize("backwards", [False, True])
def test_a_pair_of_rounds_leads_with_the_matching_arm(results, report, backwards):
    write_night(results)
    friday = {"arms": [quantised("small", "Q8_0", "default")], "suites": [suite(18)]}
    write(results, "fri", lambda trial: graded(index_of(trial) < 11), day=4, **friday)
    html = report("fri", "night") if backwards else report("night", "fri")
    assert f"{'Up' if backwards else 'Down'} 5.6 points" in words(html, "change")


def test_rounds_that_name_their_arms_differently_are_paired_by_what_they_ran(results, report):
    write_night(results)
    arms = [quantised("large", quant, f"quant={quant}") for quant in ("Q4_0", "Q8_0")]
    write(results, "fri", lambda t: graded(index_of(t) < 13), day=4, arms=arms, suites=[suite(18)])
    assert "Down 5.6 points" in words(report("night", "fri"), "change")
