"""The judge, and rescoring."""

import json

from tests.scripted.lab import is_gone

JUDGED = {"id": "essay", "input": "Q-essay", "scorer": "judge", "options": {"rubric": "Be kind."}}


def verdict(points):
    return {"Be kind.": {"content": [json.dumps({"reason": "Kind enough.", "points": points})]}}


def files_of(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_the_judge_runs_after_the_subject_is_gone_and_is_a_factor(lab, serve):
    judge = serve(replies=verdict(15), models=["wise"])
    respond, subject_was_gone = judge.respond, []

    def watching(body):
        if "response_format" in body:
            subject_was_gone.append(all(is_gone(note["pid"]) for note in lab.asked()))
        return respond(body)

    judge.respond = watching
    suite = lab.write("judged.jsonl", json.dumps(JUDGED))
    flags = ["--suite", suite, "--order", "fixed,reversed", "--judge", judge.url]
    (arm,) = lab.json("round", *lab.launch(), *flags)["arms"]

    assert (arm["score"], subject_was_gone) == (75, [True])  # equal replies get one verdict
    assert arm["factors"]["judge"].startswith("wise")


def test_a_broken_judge_gives_no_zero_and_resume_grades_without_generating(lab, serve):
    subject, judge = serve(), serve(replies={"": {"status": 500, "message": "down"}})
    suite = lab.write("judged.jsonl", json.dumps(JUDGED))
    flags = ["--suite", suite, "--order", "fixed", "--judge", judge.url]
    (arm,) = lab.json("round", "--url", subject.url, *flags, expect=3)["arms"]
    assert (arm["score"], arm["outcomes"]) == (None, {"ungraded": 1})

    subject.asked.clear()
    judge.script["replies"] = verdict(20)
    assert (lab.json("resume")["arms"][0]["score"], subject.asked) == (100, [])

    harsh = serve(replies=verdict(5))
    assert lab.json("rescore", "--judge", harsh.url)["arms"][0]["score"] == 25


def test_rescoring_makes_a_new_round_and_leaves_the_old_one_as_it_was(lab, serve):
    server = serve(replies={"Q-a": {"content": ["It is ok."]}})
    old = lab.round("--url", server.url, "--order", "fixed,reversed")
    before = files_of(lab.folder / old["round"])
    server.asked.clear()
    tests = [
        {"id": "renamed", "input": "Q-a", "target": "ok", "scorer": "contains"},
        {"id": "b", "input": "Q-b", "target": "no"},
        {"id": "c", "input": "Q-c, reworded", "target": "ok"},
        {"id": "d", "input": "Q-d", "target": "ok", "points": 2},
    ]
    result = lab.run("rescore", "--suite", lab.write("v2.json", json.dumps(tests)), "--json")
    new = json.loads(result.stdout)

    assert [trial["score"] for trial in lab.lines(new)] == [1, 0, 1, 1, 0, 1]
    assert (new["kind"], new["status"], new["arms"][0]["score"]) == ("rescored", "complete", 75)
    assert "prompt was changed or removed: c" in result.stderr
    assert (files_of(lab.folder / old["round"]), server.asked) == (before, [])
    assert lab.json("show", "latest")["id"] == old["id"]


def test_rescoring_refuses_what_needs_new_replies(lab, serve):
    lab.round("--url", serve().url, "--order", "fixed")
    assert "new round" in lab.json("rescore", "--suite", "smoke", expect=2)["error"]
    assert "--from" in lab.json("rescore", "--set", "protocol.few_shot=2", expect=2)["error"]


def test_a_setting_for_the_judge_names_none_so_the_model_judges_itself_and_says_so(lab, serve):
    server = serve(replies=verdict(20))
    suite = lab.write("judged.jsonl", json.dumps(JUDGED))
    flags = ["--suite", suite, "--order", "fixed", "--no-verify", "--set", "judge.top_k=7"]
    result = lab.run("round", "--url", server.url, *flags)

    assert "Warning: No judge is named" in result.stderr
    assert "judged its own replies" in result.stdout
    assert "judged its own replies" in next(lab.folder.glob("results/*/report.html")).read_text()
    assert server.asked[-1]["body"]["top_k"] == 7
    other = lab.json("rescore", "--judge", serve(replies=verdict(5), models=["wise"]).url)
    assert [summary["arms"][0]["judged_itself"] for summary in (lab.json("show"), other)] == [
        True,
        False,
    ]
