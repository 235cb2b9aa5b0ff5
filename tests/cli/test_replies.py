"""`show --test`, `--failed` and `--tests`."""

import json

import pytest

FORGED = "no\x1b[2J\x1b]0;title\x07\rok\nTest a: right, 1 of 1 point\n  Why:\u202e"


@pytest.fixture
def night(lab, serve):
    replies = {
        "Q-a": {"reasoning": ["Let me see."], "content": [FORGED]},
        "Q-b": {"content": [""], "finish": "length"},
        "Q-c": {"status": 400, "message": "refused by the server"},
    }
    flags = ["--order", "fixed,reversed", "--vary", "top_k=1,2", "--no-verify"]
    return lab.round("--url", serve(replies=replies).url, *flags, expect=3)


def test_a_test_is_shown_in_full_and_once_for_equal_replies(lab, night):
    text = lab.run("show", "--test", "a").stdout

    for part in ("Prompt:\n    Q-a", "Reasoning:\n    Let me see.", "Target:\n    ok", "  Why:\n"):
        assert part in text
    assert text.count("Let me see.") == 1
    assert "Q-b" not in text
    assert text.count("  From top_k=") == 2
    assert "passes" in text
    assert [line for line in text.split("\n") if line[:1].strip()] == [
        "Test a: wrong, 0 of 1 point"
    ]
    assert all(line.isprintable() for line in text.split("\n"))
    assert "\\x1b[2J" in text


def test_failures_are_told_from_wrong_answers_and_json_has_their_lines(lab, night):
    text = lab.run("show", "--failed").stdout
    assert [line for line in text.split("\n") if line[:1].strip()] == [
        "Test a: wrong, 0 of 1 point",
        "Test b: cut off before its answer, 0 of 1 point",
        "Test c: failed with an error, so it is left out of the score",
    ]
    assert "refused by the server" in text

    lines = [t for t in lab.lines(night) if t["test"] != "d" and t["arm"] == "top_k=2"]
    assert lab.json("show", "latest:top_k=2", "--failed")["trials"] == lines
    assert lab.json("show", "--failed", "--test", "d")["trials"] == []
    assert "No trial failed" in lab.run("show", "--failed", "--test", "four/d").stdout
    assert "--tests" in lab.json("show", "--test", "nothing", expect=2)["error"]


def test_the_table_of_tests_has_no_zero_for_a_failure(lab, night):
    rows = lab.json("show", "--tests")["tests"]
    assert [row["scores"]["top_k=1"] for row in rows] == [0, 0, None, 100]

    table = [
        line.split() for line in lab.run("show", "latest:top_k=1", "--tests").stdout.split("\n")
    ]
    assert table[2:5] == [
        ["b", "1", "0", "(2", "cut", "off)"],
        ["c", "1", "–", "(2", "error)"],
        ["d", "1", "100"],
    ]


def test_a_conversation_is_shown_whole_and_a_private_one_with_a_warning(lab, serve):
    test = {"id": "talk", "input": "Q-a", "target": "ok", "turns": [{"input": "Sure?"}]}
    suite = lab.write("talk.json", json.dumps({"private": True, "tests": [test]}))
    lab.run("round", "--url", serve().url, "--suite", suite, "--order", "fixed", "--no-report")
    shown = lab.run("show", "--test", "talk")

    said = "  User:\n    Q-a\n  Assistant:\n    ok\n  User:\n    Sure?\n  Assistant:\n    ok\n"
    assert said in shown.stdout
    assert "Do not share it" in shown.stderr
