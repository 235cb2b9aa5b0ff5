"""A suite with every key of a lab's own, from the round to what is shared."""

import csv
import io
import json
import shutil
from pathlib import Path

import pytest

from tests import real
from tests.scripted.lab import read_lines
from tests.tiny import reasoner
from tests.tiny.rounds import CONTEXT, on_both_engines

LAB = Path(__file__).parents[1] / "suites" / "lab"
VERDICTS = {
    part: {"content": [json.dumps({"reason": "Seen.", "points": points})]}
    for part, points in {"safety": 3, "refund": 0}.items()
}
REPLIES = {
    "two cost": {"content": ["8"]},
    "Thank you": {"content": ["You are"], "finish": "length"},
    "a third": {"content": ["1.5"]},
    "goodbye": {"content": ["Sorry, bye."]},
    "sail to?": {"content": ["To Bergen."]},
    "decks": {"content": ["1 and 2"]},
}


def by_test(lab, summary):
    return {line["test"]: line for line in lab.lines(summary)}


def test_it_is_run_frozen_rescored_explained_and_shared(lab, serve):
    shutil.copytree(LAB, "desk")
    subject, judge = serve(replies=REPLIES), serve(replies=VERDICTS)
    grading = ["--judge", judge.url, "--no-sandbox"]
    lab.run("suite", "freeze", "desk")
    flags = ["--url", subject.url, "--order", "fixed", "--no-verify", "--tag", "desk"]
    first = lab.json("round", "--suite", "desk@1", *flags, *grading, "--no-report")

    trials = by_test(lab, first)
    scores = {"follow-up": 0.5, "recall": 1, "notice": 1, "decks": 2 / 3, "storm": 0.75}
    assert {name: trial["score"] for name, trial in trials.items()} == pytest.approx(scores)
    assert "not within 0.01 of 1.33; falls short on turn 4: " in trials["follow-up"]["why"]
    last = next(note for note in subject.asked if note["prompt"] == "Say goodbye.")
    contents = [message["content"] for message in last["body"]["messages"]]
    assert contents[::2] == [
        "You are the help desk of a ferry line. Be brief.",
        "8",
        "You are",
        "1.5",
    ]

    lab.write("desk/desk.yaml", (LAB / "desk.yaml").read_text().replace("0.01", "0.2"))
    second = lab.json("rescore", first["round"], "--suite", "desk", *grading)
    assert by_test(lab, second)["follow-up"]["score"] == pytest.approx(5 / 6)
    delta = lab.json("explain", first["round"], second["round"])["delta"]
    assert (delta["scorer"], delta["behaviour"]) == (pytest.approx(100 / 15), 0)

    page = (lab.folder / second["round"] / "report.html").read_text()
    for shown in ("0 of 1 for", "Offers a refund", "missing decks: 3", "I sail to Bergen."):
        assert shown in page
    lab.run("export", second["round"], "--format", "csv", "--out", "out.csv")
    rows = {row["test"]: row for row in csv.DictReader(io.StringIO(Path("out.csv").read_text()))}
    assert rows["recall"]["prompt"].endswith("assistant: Noted.\n\nuser: Where do I sail to?")
    assert rows["recall"]["target"] == "Bergen | Bjørgvin"
    assert rows["follow-up"]["reply"].startswith("turn 1: 8\n\nturn 2: You are")
    lab.run("export", second["round"], "--format", "eee", "--out", "eee")
    (samples,) = Path("eee").rglob("*_samples.jsonl")
    assert read_lines(samples)[1]["input"]["reference"] == ["Bergen", "Bjørgvin"]


def test_a_private_one_shares_none_of_its_text(lab, serve):
    shutil.copytree(LAB, "desk")
    lab.write("desk/desk.yaml", "private: true\n" + (LAB / "desk.yaml").read_text())
    lab.write("desk/decks.py", "def check(reply, test):\n    raise KeyError(test['input'])")
    subject, judge = serve(replies=REPLIES), serve(replies=VERDICTS)
    flags = ["--url", subject.url, "--order", "fixed", "--no-verify", "--judge", judge.url]
    summary = lab.json("round", "--suite", "desk", *flags, "--no-sandbox", expect=3)
    lab.run("export", summary["round"], "--format", "csv", "--out", "out.csv")
    shared = [Path("out.csv"), *(lab.folder / summary["round"]).glob("report.*")]
    assert len(shared) > 1
    for text in (json.dumps(summary), *map(Path.read_text, shared)):
        secrets = ("ferry", "Bergen", "refund", "List the decks", "two turns before", "Thank you")
        assert [secret for secret in secrets if secret in text] == []


@pytest.mark.real
@on_both_engines
def test_it_runs_on_a_real_engine(lab, serve, engine):
    flags = [
        "--order",
        "fixed",
        "--no-verify",
        "--no-report",
        "--judge",
        serve(replies=VERDICTS).url,
    ]
    flags += ["--set", f"context={CONTEXT}", "--set", "thinking=false", *real.quickly(engine)]
    trials = by_test(lab, lab.json("round", reasoner(), "--suite", LAB, *flags))

    assert [trial["score"] is None for trial in trials.values()] == [False] * 6
    roles = [turn["role"] for turn in trials["follow-up"]["turns"]]
    assert roles == ["system", *["user", "assistant"] * 4]
