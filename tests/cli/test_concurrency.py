import signal
import threading

import pytest

from tests.scripted.lab import eventually, is_gone
from whybench.engines import MANAGED
from whybench.records.settings import Settings

FIXED = ["--order", "fixed", "--no-verify"]
HANG = {"hang": True}


def at_a_time(number):
    return [*FIXED, "--set", f"concurrency={number}"]


def asked_of(server):
    return sorted(note["prompt"][-1] for note in server.asked if note["prompt"].startswith("Q-"))


def test_that_many_requests_are_in_flight_and_the_round_says_so(lab, serve):
    server, together = serve(), threading.Barrier(2, timeout=60)
    respond, in_flight, most = server.respond, set(), []

    def in_pairs(body):
        if (prompt := body["messages"][-1]["content"]).startswith("Q-"):
            in_flight.add(prompt)
            most.append(len(in_flight))
            together.wait()
            in_flight.remove(prompt)
        return respond(body)

    server.respond = in_pairs
    summary = lab.round("--url", server.url, "--order", "fixed", "--set", "concurrency=2")
    (arm,) = summary["arms"]
    assert (arm["score"], arm["shared_trials"], max(most)) == (100, 4, 2)
    assert arm["factors"]["settings.concurrency"] == "2"
    assert arm["settings"]["verified"]["concurrency"] == "unverified"  # it reports no slots
    assert arm["throughput"]["trials_per_s"] > 0
    assert all(line["shared"] for line in lab.lines(summary))
    on_order = [f for f in summary["findings"] if f["topic"] in ("position", "carry-over")]
    assert {finding["verdict"] for finding in on_order} == {"not-measured"}
    assert "Throughput, 2 at a time: " in lab.run("show").stdout
    lab.run("report", "--out", "report.md")
    assert "shared the engine" in (lab.folder / "report.md").read_text()


def test_it_is_a_factor_that_is_one_by_default(lab, serve):
    url = serve().url
    for name, flags in {"unset": FIXED, "one": at_a_time(1), "two": at_a_time(2)}.items():
        summary = lab.round("--url", url, "--name", name, *flags)
        assert summary["arms"][0]["shared_trials"] == 4 * (name == "two")
    assert lab.json("explain", "unset", "one")["changed"] == []
    assert lab.json("explain", "unset", "two")["changed"] == ["settings.concurrency"]


def test_standalone_tests_still_run_alone(lab):
    summary = lab.round(*lab.launch(), "--order", "standalone", "--set", "concurrency=4")
    assert (summary["arms"][0]["shared_trials"], lab.tests_by_process()) == (0, list("abcd"))


def test_a_test_that_kills_the_engine_costs_only_itself(lab):
    launch = lab.launch(replies={"Q-b": {"die": True}, "Q-": {"content": ["ok"], "pause": 0.3}})
    summary = lab.round(*launch, *at_a_time(3), expect=3)
    outcomes = [(line["test"], line["outcome"]) for line in lab.lines(summary)]
    assert sorted(outcomes) == [("a", "scored"), ("b", "error"), ("c", "scored"), ("d", "scored")]


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL])
def test_a_kill_keeps_later_trials_that_finished_and_resume_runs_the_rest(lab, number):
    launch = lab.launch(replies={"Q-a": HANG, "Q-c": HANG})
    runner = lab.start(
        *["round", "--suite", "four.jsonl", *launch, *at_a_time(3)],
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    path = eventually(lambda: next(lab.folder.glob("results/*/trials.jsonl"), None), 60)
    eventually(lambda: path.read_text().count("\n") == 2)
    runner.send_signal(number)
    assert "Traceback" not in runner.communicate(timeout=45)[1]
    eventually(lambda: is_gone(lab.asked()[-1]["pid"]))

    lab.launch()
    summary = lab.json("resume", "--no-report", "--yes")
    assert (summary["status"], summary["arms"][0]["outcomes"]) == ("complete", {"scored": 4})
    assert sorted(line["test"] for line in lab.lines(summary)) == list("abcd")


def test_until_stops_the_requests_in_flight(lab, serve):
    server = serve(replies={"Q-": HANG})
    summary = lab.round("--url", server.url, *at_a_time(2), "--until", "1s")
    assert (summary["status"], summary["trials"]) == ("stopped", 0)
    assert set(asked_of(server)) <= {"a", "b"}
    server.script["replies"].clear()
    assert lab.json("resume", "--no-report")["arms"][0]["outcomes"] == {"scored": 4}


def test_a_server_with_too_few_slots_is_refused(lab, serve):
    props = {"default_generation_settings": {"n_ctx": 4096}, "total_slots": 2, "build_info": "b1-a"}
    flags = ["--url", serve(props=props).url, "--suite", "four.jsonl", "--set", "concurrency=3"]
    refusal = lab.run("round", *flags, expect=3).stderr
    assert "concurrency=3 is ignored: the engine works on 2 requests at a time" in refusal


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["m", "--set", "judge.concurrency=2"], "one reply at a time"),
        (["m", "--set", "concurrency=0"], "concurrency"),
    ],
)
def test_what_cannot_run_side_by_side_is_refused(lab, flags, said):
    assert said in lab.run("round", *flags, "--suite", "four.jsonl", expect=2).stderr


@pytest.mark.parametrize("name", ["mlx", "llama-cpp-python"])
def test_the_python_engines_take_one_request_at_a_time(name):
    objections = MANAGED[name].objections
    assert "one request at a time" in objections(Settings(concurrency=2))["concurrency"]
    assert "concurrency" not in objections(Settings(concurrency=1))
