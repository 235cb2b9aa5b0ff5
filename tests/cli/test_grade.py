"""`whybench grade`: a person's grades, from a terminal, a script or a sheet."""

import csv
import fcntl
import json
import os
import pty
import re
import select
import signal
import termios

import pytest

from tests.cli.test_grading_later import JUDGED, files_of, verdict

ESSAY = JUDGED | {"points": 20}
TESTS = [
    ESSAY,
    {"id": "a", "input": "Q-a", "target": "ok"},
    {"id": "b", "input": "Q-b", "target": "ok"},
]
FORMULA = '=HYPERLINK("x");\x1b[2J\nGrüße'
GRADE_KEYS = {"outcome", "score", "why", "checks", "scorer_grade"}


@pytest.fixture
def night(lab, serve):
    """Two arms with two passes each. Only the essay's reply differs between the arms."""
    subject = serve(replies={"Q-a": {"content": [FORMULA]}})
    respond = subject.respond

    def by_arm(body):
        subject.script["replies"]["Q-essay"] = {"content": [f"Essay {'I' * body.get('top_k', 0)}."]}
        return respond(body)

    subject.respond = by_arm
    suite = lab.write("suite.json", json.dumps(TESTS))
    flags = ["--order", "fixed,reversed", "--vary", "top_k=1,2", "--no-verify", "--no-report"]
    judge = ["--judge", serve(replies=verdict(15)).url]
    return lab.json(
        "round", "--url", subject.url, "--suite", suite, *flags, *judge, "--name", "night"
    )


def by_person(lab, summary):
    lines = lab.lines(summary)
    return {(t["test"], t["reply"][:9]): t["score"] for t in lines if "scorer_grade" in t}


def grade(lab, *arguments, expect=0):
    return lab.json("grade", *arguments, "--no-report", expect=expect)


def take_the_terminal():
    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # tests that run in the background ignore it


class Terminal:
    """The command on a terminal of its own, so that a typed Ctrl-C reaches it as a signal."""

    def __init__(self, lab, *arguments):
        self.screen, own = pty.openpty()
        self.process = lab.start(
            *arguments,
            stdin=own,
            stderr=own,
            start_new_session=True,
            preexec_fn=take_the_terminal,
        )
        self.own, self.shown = own, ""

    def until(self, pattern):
        seen = b""
        while not re.search(pattern, text := seen.decode(errors="replace")):
            assert select.select([self.screen], [], [], 120)[0], self.shown + text
            seen += os.read(self.screen, 4096)
        self.shown += text
        return text

    def question(self):
        return self.until(r"Points, 0 to \d+: $")

    def type(self, text):
        os.write(self.screen, text.encode())

    def end(self):
        out, _ = self.process.communicate(timeout=120)
        os.close(self.own)
        os.close(self.screen)
        return self.process.returncode, json.loads(out)


def points_for(question):
    answers = {"Essay I.": "5 too curt", "Essay II.": "15", "HYPERLINK": "0,5", "Q-b": "1"}
    (answer,) = (answer for sign, answer in answers.items() if sign in question)
    return f"{answer}\n"


def test_grading_in_a_terminal_is_blind_and_survives_ctrl_c(lab, night):
    before = files_of(lab.folder / night["round"])
    command = ["grade", "night", "--no-report", "--json"]
    first = Terminal(lab, *command)
    question = first.question()
    first.type("21\n")
    assert "'21' is not a number of points" in first.question()
    first.type("0 a slip\n")
    first.question()
    first.type("b\n")
    assert points_for(first.question()) == points_for(question)
    first.type(points_for(question))
    first.type(points_for(first.question()))
    first.question()
    first.type("\x03")
    first.until("Every grade that you gave is kept")
    assert first.end()[0] == 130
    assert len(lab.json("list")["rounds"]) == 1

    second = Terminal(lab, *command)
    second.type(points_for(second.question()))
    second.type(points_for(second.question()))
    code, graded = second.end()

    assert (code, graded["kind"], graded["graded_by_person"]) == (0, "rescored", 12)
    assert by_person(lab, graded) == {
        ("essay", "Essay I."): 0.25,
        ("essay", "Essay II."): 0.75,
        ("a", FORMULA[:9]): 0.5,
        ("b", "ok"): 1,
    }
    assert "a person gave 5 of 20: too curt" in {trial["why"] for trial in lab.lines(graded)}
    shown = first.shown + second.shown
    assert "2 replies to grade, after your 2 so far" in second.shown
    assert "Be kind." in shown
    assert not re.search("top_k|Kind enough|15 of 20|\x1b", shown)
    assert files_of(lab.folder / night["round"]) == before
    assert not list(lab.folder.glob("results/.grading/*"))


def test_stopping_saves_a_round_and_the_rest_can_follow(lab, night):
    def typed(keys):
        process = lab.start("grade", "night", "--no-report", "--json", stdin=-1)
        out, err = process.communicate(keys, timeout=120)
        return json.loads(out), err

    assert "No grade was given" in grade(lab, "night", expect=2)["error"]
    some, told = typed("\n1\nq\n")
    assert (len(by_person(lab, some)), "3 replies left to grade" in told) == (1, True)
    whole, _ = typed("0\n0\n0\n")
    assert sorted(map(bool, by_person(lab, whole).values())) == [False, False, False, True]
    assert "already graded" in grade(lab, whole["id"], expect=2)["error"]


def test_a_graded_round_differs_from_its_parent_only_in_scoring(lab, night):
    graded = grade(lab, "night:1", "--set", "essay=5", "--set", "b=1", "--name", "mine")

    counted = {(t["pass"], t["test"]): t for t in lab.lines(night)}
    for old, new in zip(counted.values(), lab.lines(graded), strict=True):
        changed = {key for key in new if new[key] != old.get(key)}
        assert changed <= (GRADE_KEYS if new["arm"] == "top_k=1" and new["test"] != "a" else set())
    assert lab.lines(graded, "telemetry.jsonl") == lab.lines(night, "telemetry.jsonl")
    assert graded == lab.json("show", "mine")
    assert [arm["score"] for arm in graded["arms"]] == pytest.approx([600 / 22, 1600 / 22])

    explained = lab.json("explain", "night:1", "mine:1")
    assert [change["factor"] for change in explained["changes"]] == ["scorer"]
    assert explained["delta"]["scorer"] == explained["delta"]["total"] == pytest.approx(-1000 / 22)
    found = [f["subject"] for f in explained["findings"] if f["verdict"] == "found"]
    assert found == ["scorer"]
    assert "a person's grades for 4 trials" in lab.run("explain", "night:1", "mine:1").stdout
    assert lab.json("explain", "night:2", "mine:2")["changes"] == []


def test_agreement_is_told_and_a_rescoring_keeps_the_persons_grades(lab, serve, night):
    grade(lab, "night:1", "--set", "essay=5", "--name", "half")
    mine = grade(lab, "half:2", "--set", "essay=15", "--set", "a=0", "--name", "mine")
    judge, scorer = mine["agreement"]
    assert (judge["replies"], judge["agreed"], judge["mean_distance"]) == (2, 1, 25)
    assert (scorer["grader"], scorer["replies"], scorer["agreed"]) == ("scorer", 1, 1)
    text = lab.run("show", "mine").stdout
    assert "The judge agreed with the person on 1 of 2 distinct replies." in text
    assert re.search(r"essay +5 of 20 +15 of 20 +top_k=1", text)

    harsh = ["--judge", serve(replies=verdict(5)).url, "--no-report", "--json"]
    fewer = lab.write("fewer.json", json.dumps([ESSAY]))
    result = lab.run("rescore", "mine", "--suite", fewer, *harsh)
    again = json.loads(result.stdout)
    assert [arm["score"] for arm in again["arms"]] == [25, 75]
    assert (again["graded_by_person"], again["agreement"][0]["mean_excess"]) == (4, -25)
    assert "grades for 2 trials are not carried over" in result.stderr


def test_an_unfinished_graded_round_is_resumed_with_its_grades(lab, night):
    graded = grade(lab, "night", "--set", "a=1", "--note", "fine", "--name", "mine")
    whole = lab.lines(graded)
    for name in ("seal.json", "trials.jsonl"):
        (lab.folder / graded["round"] / name).unlink()
    assert lab.lines(lab.json("resume", "mine", "--no-report")) == whole


def test_a_sheet_goes_out_as_text_and_comes_back_as_a_spreadsheet_saves_it(lab, night):
    assert grade(lab, "night", "--to-sheet", "out.csv")["replies"] == 4
    text = (lab.folder / "out.csv").read_text("utf-8-sig")
    header, *rows = csv.reader(text.splitlines(keepends=True))
    assert not re.search("top_k|Kind enough|\x1b", text)
    assert [row[3][:3] for row in rows if row[1] == "a"] == ["'=H"]
    assert "may hold grades" in grade(lab, "night", "--to-sheet", "out.csv", expect=2)["error"]
    assert "No row" in grade(lab, "night", "--from-sheet", "out.csv", expect=2)["error"]

    def saved_with(points):
        with (lab.folder / "back.csv").open("w", encoding="cp1252", newline="") as file:
            filled = [[*row[:6], points.get(row[3][:9], ""), ""] for row in reversed(rows)]
            csv.writer(file, delimiter=";").writerows(
                [["My grades"], map(str.title, header), *filled]
            )
        return "night", "--from-sheet", "back.csv"

    graded = grade(lab, *saved_with({"Essay I.": "7,5", "ok": "0"}))
    assert by_person(lab, graded) == {("essay", "Essay I."): 0.375, ("b", "ok"): 0}
    error = grade(lab, *saved_with({"ok": "2"}), expect=2)["error"]
    assert re.search(r"back.csv, line \d+: '2' is not a number of points from 0 to 1\.", error)


def test_bad_points_and_failed_trials_make_no_round(lab, serve):
    server = serve(replies={"Q-c": {"status": 400, "message": "refused"}})
    lab.round("--url", server.url, "--order", "fixed", expect=3)
    causes = {
        "a=2": "from 0 to 1",
        "a=-1": "from 0 to 1",
        "a=nan": "from 0 to 1",
        "a=0/0": "from 0",
    }
    causes |= {"a": "names no test", "z=1": "no test 'z'", "c=1": "no reply to grade"}
    for setting, cause in causes.items():
        assert cause in grade(lab, "--set", "b=0", "--set", setting, expect=2)["error"]
    assert len(lab.json("list")["rounds"]) == 1


def test_a_person_can_stand_in_for_a_judge_that_failed(lab, serve):
    judge = serve(replies={"": {"status": 400, "message": "down"}})
    flags = ["--suite", lab.write("suite.json", json.dumps(TESTS)), "--judge", judge.url]
    lab.run("round", "--url", serve().url, *flags, "--order", "fixed", "--no-report", expect=3)
    graded = grade(lab, "--set", "essay=9")

    assert (graded["status"], graded["arms"][0]["score"]) == ("complete", pytest.approx(50))
    assert graded["agreement"] == []  # no grade is not a disagreement
    delta = lab.json("explain", "latest", graded["id"])["delta"]
    assert delta["scorer"] == delta["total"] == pytest.approx(-50)
