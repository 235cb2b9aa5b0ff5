"""`whybench status`, and what other commands say of a round that is being prepared."""

import os
from contextlib import contextmanager

from tests.models.samples import write_gguf
from tests.models.scripted_hub import REPO, ScriptedHub
from tests.scripted.lab import eventually
from whybench.progress import Progress, RoundProgress
from whybench.reports.terminal.housekeeping import status_text
from whybench.store import running
from whybench.store.running import running_jobs, shown_in_status


@contextmanager
def started(lab, *flags):
    runner = lab.start("round", "--suite", "four.jsonl", "--no-verify", *flags)
    try:
        yield runner
    finally:
        runner.kill()
        runner.communicate()


def wait_for(words):
    eventually(lambda: any(words in (job.doing or "") for job in running_jobs()), patience_s=120)


def test_a_round_shows_how_far_it_is_until_it_is_killed(lab, tmp_path):
    assert lab.json("status") == {"running": []}
    assert "not running anything" in lab.run("status").stdout
    flags = [*lab.launch(replies={"Q-c": {"hang": True}}), "--order", "fixed", "--name", "night"]
    with started(lab, *flags, "--vary", "top_k=1,2", "--results", "elsewhere") as runner:
        wait_for("): c")
        (job,) = lab.json("status")["running"]
        assert job["round"] == lab.json("show", "--results", "elsewhere")["id"]
        assert (job["pid"], job["done"], job["planned"]) == (runner.pid, 2, 8)
        assert job["seconds_left"] > 0
        assert "2 of 8 done" in lab.run("status").stdout
        with started(lab, *flags):
            wait_for("Waiting for another round")
            assert [each.round for each in running_jobs()] == [job["round"], None]
    assert lab.json("status") == {"running": []}

    lab.round(*lab.launch(), "--order", "fixed", "--no-verify")
    assert list(tmp_path.glob("host.lock.*")) == []


def test_a_round_that_is_downloading_is_being_prepared(lab, monkeypatch):
    with ScriptedHub() as hub:
        monkeypatch.setenv("HF_ENDPOINT", hub.url)
        hub.files = {"m-Q8_0.gguf": write_gguf(lab.folder / "m.gguf").read_bytes()}
        hub.may_send.clear()
        with started(lab, REPO, *lab.named_build("b"), "--name", "night"):
            wait_for("Downloading")
            (job,) = lab.json("status")["running"]
            assert (job["name"], job["done"], job["seconds_left"]) == ("night", None, None)
            assert "Time left:  not known" in lab.run("status").stdout
            for name in ("night", "latest", "night:1"):
                said = lab.json("show", name, expect=2)["error"]
                assert "being prepared" in said
                assert f"Downloading {REPO}" in said
            assert "no round" in lab.json("show", "day", expect=2)["error"]
            assert "no round" in lab.json("show", "night", "--results", "x", expect=2)["error"]
        hub.may_send.set()
    assert "no round" in lab.json("show", "night", expect=2)["error"]


def test_last_nights_round_does_not_pass_for_the_one_being_prepared(lab):
    old = lab.round(*lab.launch(), "--order", "fixed", "--no-verify", "--name", "night")
    with shown_in_status(Progress(), "round", lab.folder / "results", "night"):
        said = lab.run("show", "night").stderr
    assert f"This is {old['id']}. A newer round is still being prepared." in said


def test_a_download_has_its_own_time_left_and_the_round_none():
    with shown_in_status(Progress(), "round") as job, job.step("Getting m", 4 * 10**9) as advance:
        assert job.snapshot().step_seconds_left is None
        advance(10**9)
        text = status_text([job.snapshot()])
    assert "Getting m: 1.0 GB of 4.0 GB, about" in text
    assert "Time left:  not known" in text


def test_a_trial_writes_nothing(monkeypatch):
    monkeypatch.setattr(running, "WRITE_INTERVAL_S", 3600)
    with shown_in_status(Progress(), "round") as job:
        job.stand(RoundProgress(done=1, planned=2, where="pass 1", doing="a"))
        assert (running_jobs()[0].done, job.snapshot().done) == (None, 1)


def test_stray_files_and_a_missing_folder_stop_nothing(tmp_path, monkeypatch):
    (tmp_path / "host.lock.a.job").write_text("{")
    (tmp_path / "host.lock.b.job").mkdir()
    os.mkfifo(tmp_path / "host.lock.c.job")
    with shown_in_status(Progress(), "round"):
        assert len(running_jobs()) == 1
    monkeypatch.setenv("WHYBENCH_HOST_LOCK", str(tmp_path / "gone" / "lock"))
    with shown_in_status(Progress(), "round"):
        assert running_jobs() == []


def test_progress_lines_give_arms_their_short_labels(lab):
    for name in "mn":
        write_gguf(lab.folder / f"{name}.gguf")
    flags = [*lab.named_build("b"), "--vary", "model=m.gguf,n.gguf", "--order", "fixed"]
    said = lab.run("round", "--suite", "four.jsonl", "--no-verify", "--no-report", *flags).stderr
    assert "prompt tokens of n …" in said
    assert "pass 2/2 (fixed, n)" in said
    assert "model=" not in said
