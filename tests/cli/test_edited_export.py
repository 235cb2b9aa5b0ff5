"""An export that is edited and imported."""

import csv
import json

import pytest

TESTS = [
    {"id": "plain", "input": "Q-a", "target": "ok"},
    {"id": "choice", "input": "Q-b", "choices": ["this", "that"], "target": "A"},
    {"id": "path", "input": "Q-c: is /home/ann/data/a.txt there?\n", "target": "ok"},
    {"id": "talk", "system": "Hi.", "input": "Q-d", "target": "ok", "turns": [{"input": "Sure?"}]},
]
REPLIES = {
    "Q-b": {"reasoning": ["Hm."], "content": ["A"]},
    "Q-c": {"content": ["See /home/ann/data/b.txt \n"]},
}


@pytest.mark.parametrize("private", [False, True])
def test_only_the_edit_differs_from_the_round(lab, private):
    suite = lab.write("mixed.json", json.dumps({"private": private, "tests": TESTS}))
    flags = ["--suite", suite, "--order", "fixed", "--no-verify", "--no-report", "--name", "night"]
    lab.run("round", *lab.launch(replies=REPLIES), *flags, "--set", "top_k=5")
    lab.run("export", "night", "--out", "night.csv")

    def explained(name, **edit):
        with (lab.folder / "night.csv").open(newline="") as file:
            first, *rows = csv.DictReader(file)
        with (lab.folder / f"{name}.csv").open("w", newline="") as file:
            writer = csv.DictWriter(file, first)
            writer.writeheader()
            writer.writerows([first | edit, *rows])
        lab.run("import", f"{name}.csv", "--no-report")
        found = lab.json("explain", "night", name)
        moved = {part: points for part, points in found["delta"].items() if points}
        return [change["factor"] for change in found["changes"]], moved

    assert explained("same") == ([], {})
    assert explained("score", score="0") == (["scorer"], {"scorer": -25, "total": -25})
    assert explained("reply", score="0", reply="no") == ([], {"behaviour": -25, "total": -25})
    lab.run("export", "same", "--out", "again.csv")
    assert ("Q-a" in (lab.folder / "again.csv").read_text()) != private
