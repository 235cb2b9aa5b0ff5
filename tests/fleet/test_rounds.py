"""Rounds over real Dask processes on loopback, against a scripted server."""

import json
from collections import Counter

import psutil
import pytest

from tests.fleet.cluster import OTHER_VERSION, outcome
from tests.scripted.lab import TESTS, eventually, is_gone
from tests.scripted.weighing import WeighingServer
from whybench.store.rounds import SavedRound

pytestmark = [pytest.mark.real, pytest.mark.engineless]
TWO_MODELS = ["--suite", "four.jsonl", "--vary", "model=a,b", "--no-verify"]


@pytest.fixture(autouse=True)
def scratch_cache(own_cache, tmp_path, monkeypatch):
    monkeypatch.setenv("WHYBENCH_CACHE", str(tmp_path / "cache"))


def slowly(lab, pause_s):
    replies = {test: {"content": ["ok"], "pause": pause_s} for test in TESTS}
    return [*TWO_MODELS, *lab.launch(models=["a", "b"], replies=replies, print="engine's words")]


def saved_round(lab, summary):
    return SavedRound.open(lab.folder / summary["round"])


def hosts_of(saved):
    return {arm.name: arm.host.fleet_id for arm in saved.record.arms}


def test_two_hosts_stream_one_sealed_round_and_another_version_gets_nothing(lab, cluster):
    cluster.start_scheduler()
    hosts = cluster.start_workers("one", "two")
    cluster.start_workers("old", program=("-c", OTHER_VERSION))
    flags = [*slowly(lab, 0.2), "--order", "fixed,random", "--json", "--no-report"]
    ran = lab.run("round", *flags, "--fleet", cluster.address)

    summary = json.loads(ran.stdout)
    saved = saved_round(lab, summary)
    assert (summary["status"], summary["sealed"], summary["altered"]) == ("complete", True, [])
    assert [arm["outcomes"] for arm in summary["arms"]] == [{"scored": 8}] * 2
    assert sorted(hosts_of(saved).values()) == sorted(hosts)
    assert "is not used: it has whybench 0.0.1" in ran.stderr
    assert {sample["host"] for sample in saved.samples()} == set(hosts)
    assert Counter(e["host"] for e in saved.events() if e["event"] == "pass-started") == (
        dict.fromkeys(hosts, 2)
    )
    logs = [log.read_text() for log in saved.folder.glob("logs/pass-*.log")]
    assert logs == ["engine's words\n"] * 4
    assert len({(t.test, t.sampler_seed) for t in saved.trials()}) == len(TESTS)
    for process in [cluster.scheduler, *cluster.workers.values()]:
        sockets = psutil.Process(process.pid).net_connections()
        assert [s.laddr.ip for s in sockets if s.status == psutil.CONN_LISTEN] == ["127.0.0.1"]


def test_a_killed_workers_arm_starts_again_elsewhere_and_counts_once(lab, cluster):
    cluster.start_scheduler()
    hosts = cluster.start_workers("one", "two")
    coordinator = cluster.start_round(*slowly(lab, 0.5), "--order", "fixed,reversed")
    arm = cluster.first_trial(coordinator)["arm"]
    victim = cluster.hosts_at_first()[arm]
    family = cluster.family(victim)
    cluster.workers[victim].kill()
    summary = outcome(coordinator)

    saved, (survivor,) = saved_round(lab, summary), set(hosts) - {victim}
    (moved,) = (event for event in saved.events() if event["event"] == "arm-moved")
    assert (summary["status"], summary["altered"]) == ("complete", [])
    assert set(hosts_of(saved).values()) == {survivor}
    assert cluster.hosts_at_first()[arm] == victim
    assert len(list(saved.trial_lines())) == 16
    assert len(lab.lines(summary)) - 16 == moved["trials_set_aside"] > 0
    assert all(trial.unbroken for trial in saved.trials())
    assert family
    assert all(map(is_gone, family))


def test_a_worker_takes_a_servers_fingerprint_before_and_after_its_passes(lab, cluster):
    cluster.start_scheduler()
    cluster.start_workers("one")
    with WeighingServer({"then": {"drift": 0.3}}) as server:
        summary = lab.round("--url", server.url, "--order", "fixed", "--fleet", cluster.address)
    (found,) = [f for f in summary["findings"] if f["topic"] == "fingerprint"]
    assert (found["subject"], found["verdict"]) == ("probabilities", "found")


def test_workers_stop_with_their_coordinator_and_resume_goes_on_where_they_were(lab, cluster):
    cluster.start_scheduler()
    hosts = cluster.start_workers("one", "two")
    coordinator = cluster.start_round(*slowly(lab, 0.6), "--order", "fixed,reversed")
    cluster.first_trial(coordinator)
    family = [pid for host in hosts for pid in cluster.family(host)]
    coordinator.kill()
    eventually(lambda: all(map(is_gone, family)))
    before = cluster.trials()
    assert len([note for note in lab.asked() if note["prompt"] in TESTS]) < 16

    assert "--fleet ADDRESS" in lab.run("resume", expect=2).stderr
    summary = lab.json("resume", "--fleet", cluster.address, "--no-report")

    lines = lab.lines(summary)
    assert (summary["status"], summary["altered"]) == ("complete", [])
    assert (lines[: len(before)], len(lines)) == (before, 16)
    assert hosts_of(saved_round(lab, summary)) == cluster.hosts_at_first()


def test_one_reasoning_model_gives_all_hosts_its_allowance_and_the_deadline_holds(lab, cluster):
    endless = {TESTS[1]: {"hang": True}}
    servers = {
        "plain": {"replies": endless},
        "thinker": {"replies": endless | {"": {"reasoning": ["hm"], "content": ["ok"]}}},
    }
    arms = []
    for name, script in servers.items():
        command = lab.launch(**script)[1].replace("script.json", f"{name}.json")
        (lab.folder / "script.json").rename(f"{name}.json")
        arms.append({"name": name, "launch": command})
    config = lab.write("config.yaml", json.dumps({"arms": arms, "order": "fixed"}))
    cluster.start_scheduler()
    cluster.start_workers("one", "two")
    flags = ["--config", config, "--no-verify", "--fleet", cluster.address, "--until", "15s"]
    summary = lab.round(*flags)

    saved = saved_round(lab, summary)
    assert len(set(hosts_of(saved).values())) == 2
    assert [arm.reasoning_tokens for arm in saved.record.arms] == [16_384] * 2
    assert summary["status"] == "stopped"
