"""A fleet on real llama.cpp."""

import json

import pytest

from tests import tiny
from tests.fleet.cluster import outcome
from tests.real import model, quickly
from tests.tiny.rounds import CONTEXT
from whybench.execute.verify.probe_client import PROMPTS
from whybench.store.rounds import SavedRound

pytestmark = pytest.mark.real


def test_two_workers_give_a_local_rounds_greedy_replies_also_if_one_is_killed(lab, cluster):
    def opened(summary):
        return SavedRound.open(lab.folder / summary["round"])

    def replies(summary):
        assert summary["status"] == "complete"
        return sorted((t.key, t.prompt_sha256, t.reply) for t in opened(summary).trial_lines())

    def hosts(summary):
        return {arm.host.fleet_id for arm in opened(summary).record.arms}

    rows = [json.dumps({"input": text, "target": "?"}) for text in PROMPTS[:3]]
    converted = model("gguf", source=tiny.reasoner()).path
    models = f"model={tiny.reasoner()},{converted}"  # two names, so that they may part
    flags = ["--suite", lab.write("three.jsonl", "\n".join(rows)), "--vary", models]
    flags += [*quickly("llama.cpp"), "--set", f"context={CONTEXT}", "--no-verify"]
    flags += ["--order", "fixed,reversed"]
    cluster.start_scheduler()
    workers = set(cluster.start_workers("one", "two"))

    spread = outcome(cluster.start_round(*flags))
    pins = (lab.folder / "whybench.lock").read_text()
    local = lab.json("round", *flags, "--no-report")
    assert all(reply for *_, reply in replies(local))
    assert (replies(spread), hosts(spread)) == (replies(local), workers)
    assert (lab.folder / "whybench.lock").read_text() == pins

    coordinator = cluster.start_round(*flags, "--results", "later")
    arm = cluster.first_trial(coordinator, "later")["arm"]
    victim = cluster.hosts_at_first("later")[arm]
    cluster.workers[victim].kill()
    bereaved = outcome(coordinator)
    assert (replies(bereaved), hosts(bereaved)) == (replies(local), workers - {victim})
