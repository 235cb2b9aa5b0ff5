"""What can happen to a round overnight, and how it is found in the morning."""

import fcntl
import json
import os
import pty
import resource
import termios

from tests.scripted.faults import SLOW, a_round
from tests.scripted.lab import eventually

FIXED = ("--order", "fixed")


def test_after_a_kill_and_a_resume_every_trial_counts_once(lab):
    job = a_round(lab)
    for seed in (1, 5):  # of the runner, and of its engine
        job.survive(seed)


def test_resume_runs_only_the_trial_that_kept_failing(lab, serve):
    server = serve(replies={"Q-c": {"status": 504, "message": "gateway timed out"}})
    first = lab.round("--url", server.url, *FIXED, expect=3)
    assert [trial["outcome"] for trial in lab.lines(first)] == [
        "scored",
        "scored",
        "error",
        "scored",
    ]

    server.script["replies"].clear()
    server.asked.clear()
    assert lab.json("resume")["arms"][0]["outcomes"] == {"scored": 4}
    assert [note["prompt"] for note in server.asked if note["prompt"].startswith("Q-")] == ["Q-c"]
    assert "Nothing is left" in lab.run("resume").stderr


def test_resume_refuses_another_model_another_host_and_another_version(lab, serve):
    server = serve(replies={"Q-c": {"status": 400, "message": "no"}})
    record = lab.folder / lab.round("--url", server.url, *FIXED, expect=3)["round"] / "round.json"
    server.script["models"] = ["other"]
    assert "model was scripted, and is now other" in lab.json("resume", expect=3)["error"]

    content = json.loads(record.read_text())
    host = content["host"] | {"cpu": "Z80"}
    record.write_text(json.dumps(content | {"whybench": "0.0.1", "host": host}))
    error = lab.json("resume", expect=3)["error"]
    assert ("whybench was 0.0.1" in error, "cpu was Z80" in error) == (True, True)


def test_an_altered_round_is_reported_and_resuming_does_not_clear_it(lab, serve):
    summary = lab.round("--url", serve().url, *FIXED)
    assert (summary["sealed"], summary["altered"]) == (True, [])
    trials = lab.folder / summary["round"] / "trials.jsonl"
    trials.write_bytes(trials.read_bytes()[:-40])

    assert "trials.jsonl changed after it ended" in lab.run("show", expect=3).stdout
    resumed = lab.json("resume")
    assert (resumed["status"], resumed["altered"]) == ("complete", ["trials.jsonl"])
    assert len(lab.lines(resumed)) == 4


def test_a_full_disk_leaves_whole_lines_and_a_round_to_resume(lab, serve):
    url = serve(replies={"": {"content": ["ok", " " * 6000]}}).url
    runner = lab.start(
        *["round", "--suite", "four.jsonl", "--url", url],
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (30_000, 30_000)),
    )
    _, err = runner.communicate()
    assert (runner.returncode, "Free some space" in err, "whybench resume" in err) == (
        1,
        True,
        True,
    )
    assert 0 < len(lab.lines(lab.json("show"))) < 12
    assert len(lab.lines(lab.json("resume"))) == 12


def test_a_closed_terminal_does_not_end_the_round(lab, serve, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    server = serve(replies=SLOW)
    screen, terminal = pty.openpty()
    runner = lab.start(
        *["round", "--suite", "four.jsonl", "--url", server.url],
        **dict.fromkeys(["stdin", "stdout", "stderr"], terminal),
        start_new_session=True,
        preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0),
    )
    os.close(terminal)
    while b"pass 1" not in os.read(screen, 4096):
        pass
    os.close(screen)

    assert runner.wait() == 0
    assert lab.json("show")["status"] == "complete"


def test_a_second_round_waits_for_the_first_and_says_so(lab, serve):
    server = serve()
    with open(os.environ["WHYBENCH_HOST_LOCK"], "w") as first:  # noqa: PTH123
        fcntl.flock(first, fcntl.LOCK_EX)
        second = lab.start("round", "--suite", "four.jsonl", "--url", server.url, *FIXED)
        eventually(lambda: "Waiting for another round" in second.stderr.readline())
        assert server.asked == []
    second.communicate()
    assert second.returncode == 0


def test_until_stops_a_hung_round_and_resume_finishes_it(lab, serve):
    server = serve(replies={"Q-a": {"hang": True}})
    assert lab.round("--url", server.url, *FIXED, "--until", "1s")["status"] == "stopped"
    server.script["replies"].clear()
    assert lab.json("resume")["arms"][0]["outcomes"] == {"scored": 4}


def test_timeouts_cost_no_points_are_counted_in_the_list_and_are_run_again(lab, serve):
    server = serve(replies={"Q-b": {"hang": True}})
    summary = lab.round("--url", server.url, *FIXED, "--max-silence", "1s", expect=3)
    (arm,) = summary["arms"]
    assert (arm["outcomes"], arm["score"]) == ({"scored": 3, "timeout": 1}, 100)
    assert "partial  100.0 (3 of 4 tests)" in lab.run("list").stdout

    server.script["replies"].clear()
    assert lab.json("resume", "--no-report")["arms"][0]["outcomes"] == {"scored": 4}


def test_an_arm_that_will_not_load_costs_only_itself(lab):
    arms = [{"name": "bad", "launch": "false {port}"}, {"name": "good", "launch": lab.launch()[1]}]
    config = lab.write("two.yaml", json.dumps({"arms": arms}))
    bad, good = lab.round("--config", config, *FIXED, expect=3)["arms"]
    assert (bad["score"], "status 1" in bad["failure"], good["score"]) == (None, True, 100)


def test_a_server_that_answers_with_another_model_is_refused(lab, serve):
    url = serve(replies={"": {"content": ["ok"], "extra": {"model": "other"}}}).url
    assert "other answered" in lab.round("--url", url, expect=3)["error"]
    flags = ["--suite", "four.jsonl", "--url", url, *FIXED, "--allow-ignored"]
    assert "[model ignored]" in lab.run("round", *flags).stdout
    assert "[model ignored]" in lab.run("list").stdout


def test_a_server_that_comes_back_is_waited_for(lab, serve):
    server = serve()
    respond, refusals = server.respond, iter(range(4))

    def down_for_a_while(body):
        action = respond(body)
        began = any(note["prompt"] == "Q-b" for note in server.asked)
        return (
            {"status": 503, "message": "loading"}
            if began and next(refusals, None) is not None
            else action
        )

    server.respond = down_for_a_while
    assert lab.round("--url", server.url, *FIXED)["arms"][0]["outcomes"] == {"scored": 4}


def test_a_model_that_was_swapped_unseen_costs_its_pass_and_resume_runs_that_again(lab, serve):
    server = serve()
    respond = server.respond

    def swapping(body):
        if body["messages"][-1]["content"] == "Q-c":
            server.script["models"] = ["other"]
        return respond(body)

    server.respond = swapping
    assert "now has other" in lab.round("--url", server.url, *FIXED, expect=3)["error"]
    assert lab.json("show")["arms"][0]["outcomes"] == {"error": 4}

    server.respond, server.script["models"] = respond, ["scripted"]
    assert lab.json("resume", "--no-report")["arms"][0]["outcomes"] == {"scored": 4}


def test_a_line_that_a_power_cut_zeroed_is_run_again(lab, serve):
    folder = lab.folder / lab.round("--url", serve().url, *FIXED)["round"]
    (folder / "seal.json").unlink()
    trials = folder / "trials.jsonl"
    trials.write_bytes(bytes(100) + trials.read_bytes()[100:])
    assert lab.json("resume", "--no-report")["arms"][0]["outcomes"] == {"scored": 4}


def test_a_damaged_line_is_run_again_and_then_no_longer_warned_of(lab, serve):
    folder = lab.folder / lab.round("--url", serve().url, *FIXED, "--no-verify")["round"]
    (folder / "seal.json").unlink()
    trials = folder / "trials.jsonl"
    trials.write_bytes(trials.read_bytes().replace(b'"test":"b"', b"garbage"))
    resumed = lab.run("resume", "--no-report")
    assert ("damaged at line 2" in resumed.stderr, "(4 scored)" in resumed.stdout) == (True, True)
    assert lab.run("list").stderr == ""
