"""A fleet's decisions, with the orders carried out in this process in place of Dask."""

import io
import json
import subprocess
import sys
import tempfile
import threading
from contextlib import nullcontext
from pathlib import Path

import pytest

from tests.models.samples import Watcher, write_gguf
from whybench import __version__, errors
from whybench.errors import BadInput, Untrusted, WhybenchError
from whybench.execute import executor
from whybench.fleet import coordinator
from whybench.fleet import worker as fleet_worker
from whybench.fleet.messages import CapabilityQuery, Job, JobContext
from whybench.fleet.reporting import Reporter
from whybench.fleet.transport import WorkerLost
from whybench.host import describe_host
from whybench.store.rounds import SavedRound
from whybench.workflows import round
from whybench.workflows.request import request_from_flags
from whybench.workflows.resume import resume_round

FLAGS = {"fleet": "127.0.0.1:0", "no_report": True}
ROUND = {**FLAGS, "suite": ["four.jsonl"], "order": "fixed", "no_verify": True}
HOST = describe_host().but(platform="linux-64", accelerator="cpu")


class Hosts:
    """Stands in for the link. `dies` has the kind of order that a host does not live through."""

    def __init__(self):
        self.hosts, self.dies = {}, {}
        self.here = threading.local()

    def add(self, name, **differences):
        self.hosts[name] = HOST.but(fleet_id=name, **differences)

    def workers(self):
        return dict.fromkeys(self.hosts, __version__)

    def lines(self, worker, _module, text, _stop):
        order, self.here.host = Job.model_validate_json(text), self.hosts[worker]
        reporter = Reporter(wire := io.BytesIO())
        with tempfile.TemporaryDirectory() as scratch:
            try:
                answer = fleet_worker.carry_out(order, Path(scratch), reporter)
                reporter.send("answer", answer.model_dump_json())
            except WhybenchError as error:
                reporter.fail(error)
        for line in wire.getvalue().splitlines():
            dying = self.dies.get(worker) == order.job.kind
            if dying and (line.startswith(b"answer") or b'"position":3' in line):
                del self.hosts[worker], self.dies[worker]
                raise WorkerLost(worker, "switched off")
            yield line


@pytest.fixture
def hosts(monkeypatch):
    hosts = Hosts()
    monkeypatch.setattr(coordinator, "connect_to_fleet", lambda _: nullcontext(hosts))
    monkeypatch.setattr(fleet_worker, "describe_member", lambda: hosts.here.host)
    monkeypatch.setattr(executor, "check_host", lambda **_: [])
    return hosts


@pytest.fixture
def posing(lab):
    """Two local models, on the scripted server posing as llama-server."""
    for name, rows in (("a", 1), ("b", 2)):
        write_gguf(lab.folder / f"{name}.gguf", [("Q8_0", rows)])
    return {"engine": f"llama.cpp@{lab.own_build()}", "vary": ["model=a.gguf,b.gguf"]}


def run(**flags):
    return round.run_round(request_from_flags(ROUND | flags, Watcher()), Watcher())


def arms_of(summary):
    return SavedRound.open(Path(summary.round)).record.arms


def test_each_platform_gets_its_pins_and_a_broken_one_starts_nothing(lab, hosts, posing):
    hosts.add("x")
    hosts.add("y", platform="linux-aarch64")
    assert run(**posing).status == "complete"
    pins = json.loads((lab.folder / "whybench.lock").read_text())["platforms"]
    assert {platform: list(own["models"]) for platform, own in pins.items()} == {
        "linux-64/cpu": ["./a.gguf"],
        "linux-aarch64/cpu": ["./b.gguf"],
    }

    write_gguf(lab.folder / "b.gguf", [("Q8_0", 3)])
    with pytest.raises(Untrusted, match=r"On y: \./b\.gguf does not have the weights"):
        run(**posing)
    assert len(list(lab.folder.glob("results/*"))) == 1


def test_an_arm_that_no_host_can_run_is_refused_with_each_ones_reason(hosts, posing):
    hosts.add("x", memory_bytes=10)
    with pytest.raises(BadInput, match=r"nor 1 other:\n  x: The model needs .* it has 10 B"):
        run(**posing)
    with pytest.raises(BadInput, match="x: It has no GPU"):
        run(**posing, set=["gpu_layers=all"])
    with pytest.raises(BadInput, match="x: There is no model file"):
        run(model="c.gguf")


def test_a_host_lost_before_the_first_trial_leaves_no_trace(lab, hosts):
    hosts.add("x")
    hosts.add("y")
    hosts.dies["x"] = "prepare"
    summary = run(launch=lab.launch()[1])

    assert (summary.status, arms_of(summary)[0].host.fleet_id) == ("complete", "y")
    assert not (Path(summary.round) / "moves.jsonl").exists()


def test_without_hosts_a_round_is_partial_and_moves_only_to_the_same_weights(lab, hosts, posing):
    def resumed():
        summary = resume_round("latest", FLAGS, Watcher())
        return summary.status, summary.trials, arms_of(summary)[0].host.fleet_id

    hosts.add("x")
    hosts.dies["x"] = "run"
    summary = run(engine=posing["engine"], model="a.gguf")
    assert (summary.status, summary.trials) == ("partial", 2)

    hosts.add("y", platform="linux-aarch64")
    write_gguf(lab.folder / "a.gguf", [("Q8_0", 3)])
    assert resumed() == ("partial", 2, "x")
    write_gguf(lab.folder / "a.gguf")
    assert resumed() == ("complete", 4, "y")
    assert [line["position"] for line in lab.lines({"round": summary.round})] == [1, 2, 1, 2, 3, 4]


def test_long_prompts_fit_the_smallest_window_of_any_host(lab, hosts, posing):
    test = {"id": "long", "haystack": {"kind": "fact", "seed": 1}}
    lab.write("long.yaml", json.dumps({"name": "long", "tests": [test]}))
    arms = [{"model": f"{m}.gguf", "set": {"context": n}} for m, n in (("a", 4096), ("b", 2048))]
    config = lab.write("config.yaml", json.dumps({"arms": arms}))
    hosts.add("x")
    hosts.add("y")
    summary = run(engine=posing["engine"], config=str(config), suite=["long.yaml"])

    first, second = SavedRound.open(Path(summary.round)).trials()
    assert {arm.host.fleet_id for arm in arms_of(summary)} == {"x", "y"}
    assert first.prompt_sha256 == second.prompt_sha256
    assert 1024 < first.prompt_tokens < 2048


def test_the_judge_grades_at_the_coordinator_afterwards(lab, hosts, serve):
    judge = serve(replies={"": {"content": ['{"reason": "Fine.", "points": 1}']}})
    test = {"input": "Greet me.", "scorer": "judge", "options": {"rubric": "Be kind."}}
    lab.write("judged.yaml", json.dumps({"name": "judged", "tests": [test]}))
    hosts.add("x")
    summary = run(launch=lab.launch()[1], suite=["judged.yaml"], judge=judge.url)

    lines = lab.lines({"round": summary.round})
    assert [line["outcome"] for line in lines] == ["ungraded", "scored"]


def test_without_dask_a_fleet_gives_the_install_command(lab, hosts, monkeypatch):
    monkeypatch.setattr(errors, "find_spec", lambda _: None)
    with pytest.raises(BadInput, match=r"pip install 'whybench\[fleet\]'"):
        run()


def test_no_process_that_runs_trials_loads_dask():
    modules = "whybench.cli, whybench.workflows.resume, whybench.fleet.worker"
    check = f"import sys, {modules}; assert not {{'dask', 'distributed'}} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", check], check=True)


def test_a_job_that_is_called_off_as_it_starts_ends_in_silence(tmp_path):
    context = JobContext(
        arms=(),
        switches={"yes": True},
        max_silence_s=None,
        lock_path=tmp_path / "whybench.lock",
        lock_text=None,
        inherited=None,
        named=frozenset(),
    )
    caught_while_starting = (
        "from threading import Event, Thread; from whybench.fleet import worker;"
        "start = Thread.start; Thread.start = lambda thread: (start(thread), Event().wait());"
        "worker.main()"
    )
    ended = subprocess.run(
        [sys.executable, "-c", caught_while_starting],
        input=Job(context=context, job=CapabilityQuery()).as_json() + "\n",
        text=True,
        capture_output=True,
    )
    assert (ended.stdout, ended.stderr) == ("", "")
