"""`whybench doctor --self-test`: tries engines, the sandbox and sensors on a new kind of host."""

import json
import tempfile
import time
import traceback
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from whybench.engines import split_engine
from whybench.errors import Interrupted, WhybenchError
from whybench.execute.engine_start import scratch_log
from whybench.execute.provision import Provisioner
from whybench.host import Monitor
from whybench.host.doctor import SelfCheck
from whybench.host.response import MIN_SHARE_OF_WEIGHTS, Response
from whybench.plan.config import DEFAULT_MODEL, Request
from whybench.plan.options import from_mapping
from whybench.plan.values import Origin
from whybench.progress import Progress
from whybench.records.round import Arm, Host, Trial
from whybench.records.settings import GREEDY, Settings
from whybench.scoring.sandbox_opening import open_sandbox
from whybench.store.host_lock import alone_on_host
from whybench.store.rounds import SavedRound
from whybench.units import count, format_bytes
from whybench.workflows.request import read_request
from whybench.workflows.round import run_round

# The small model knows these, so a wrong answer means wrong arithmetic, as from a faulty GPU build.
QUESTIONS = {"What is the capital of Japan?": "Tokyo", "What is the capital of France?": "Paris"}
IDLE_S = 6
LOAD_S = 20
SHORT_S = 3  # for either, where there is no temperature or power to wait for
# Reading a prompt is what works a GPU hardest. A CPU would take minutes over the longer one.
PROMPT_WORDS = {"cpu": 16, "metal": 1500, "cuda": 1500}
CONTEXT = 2048
SLOW_READINGS = ("cpu_temperature_c", "gpu_temperature_c", "energy_j", "gpu_power_w")


def plan_self_test(engines: Sequence[str], progress: Progress) -> Callable[[Host], list[SelfCheck]]:
    """Return the test. A misspelt engine is bad input at once, and no finding about the host."""
    for engine in engines:
        split_engine(engine)
    return lambda host: _run_checks(host, engines, progress)


def _run_checks(host: Host, engines: Sequence[str], progress: Progress) -> list[SelfCheck]:
    """Run every check. One that fails, in whatever way, does not stop the others."""
    checks: list[SelfCheck] = []
    working: list[Request] = []
    quiet = _WithoutNotes(progress)

    def try_engine(engine: str, folder: Path) -> Iterator[SelfCheck]:
        request = _request(engine, folder, quiet)
        saved = SavedRound.open(Path(run_round(request, quiet).round))
        arm, trials = saved.record.arms[0], saved.trials()
        yield (check := check_round(engine, arm, trials))
        if check.result == "passed":
            working.append(request)
            yield from _check_placement(engine, arm, trials, host)
        if not (saved.folder / "report.html").exists():
            yield SelfCheck(
                name=f"report on {engine}", result="failed", detail="it was not written"
            )

    with alone_on_host(progress), tempfile.TemporaryDirectory(prefix="whybench-") as folder:
        for number, engine in enumerate(engines or _suitable_engines(host)):
            progress.note(f"Self-test: a round on {engine}.")
            own = Path(folder, str(number))
            checks += _guarded(f"round on {engine}", try_engine(engine, own))
        if not engines and host.accelerator == "cpu":
            why = "it is very slow without a GPU. To try it anyway, add --engine mlx"
            checks.append(SelfCheck(name="round on mlx", result="skipped", detail=why))
        checks += _guarded("sandbox", _try_sandbox(quiet))
        if working:
            checks += _guarded("load", _try_load(working[0], host, quiet))
        else:
            checks.append(SelfCheck(name="load", result="skipped", detail="no engine works"))
    return checks


def _suitable_engines(host: Host) -> list[str]:
    """Leave out llama-cpp-python, which compiles for over ten minutes."""
    return ["llama.cpp"] if host.accelerator == "cpu" else ["llama.cpp", "mlx"]


def _guarded(name: str, checks: Iterator[SelfCheck]) -> Iterator[SelfCheck]:
    try:
        yield from checks
    except Interrupted:  # its remedy is to resume a round that is about to be deleted
        raise KeyboardInterrupt from None
    except WhybenchError as error:
        remedy = error.remedy.partition(" The trials so far")[0]
        yield SelfCheck(name=name, result="failed", detail=f"{error.cause}\n{remedy}")
    except Exception as error:  # a fault of ours on an unseen host is what this test is for
        *_, last = traceback.extract_tb(error.__traceback__)
        where = f"{Path(last.filename).name}, line {last.lineno}"
        yield SelfCheck(name=name, result="failed", detail=f"{error!r} in {where}")


def _request(engine: str, folder: Path, progress: Progress) -> Request:
    """Ask for a round that leaves the user's results and lock file alone."""
    folder.mkdir()
    tests = [
        {"id": answer, "input": question, "target": answer, "scorer": "contains", "max_tokens": 24}
        for question, answer in QUESTIONS.items()
    ]
    (suite := folder / "self-test.jsonl").write_text("\n".join(map(json.dumps, tests)))
    keys = {
        "model": DEFAULT_MODEL,
        "engine": engine,
        "suite": str(suite),
        "order": "fixed",
        "results": str(folder / "results"),
        "lock": str(folder / "whybench.lock"),
    }
    # Not the default preset, which a file of the user's could stand in for.
    (preset := folder / "self-test.yaml").write_text("repeats: 1\n")
    return read_request(from_mapping(keys, Origin("the self-test")), str(preset), progress)


def check_round(engine: str, arm: Arm, trials: Sequence[Trial]) -> SelfCheck:
    wrong = [trial for trial in trials if trial.score != 1]
    if arm.failure or not trials:
        fault = arm.failure or "no trial ran"
    elif wrong:
        first = wrong[0]
        fault = f"it said {first.reply!r} for {first.test}" if first.has_reply else first.why
    else:
        fault = None
    speeds = [trial.decode_tokens_per_s for trial in trials if trial.decode_tokens_per_s]
    if not (fault or speeds):
        fault = "its replies have no speed"
    done = fault or f"{count(len(trials), 'right answer')}, at {max(speeds):.0f} tokens/s"
    data = {
        "effective": arm.effective,
        "settings": {knob.subject: knob.verdict for knob in arm.knobs},
        "outcomes": dict(Counter(trial.outcome for trial in trials)),
    }
    return SelfCheck(
        name=f"round on {engine}",
        result="failed" if fault else "passed",
        detail=f"{arm.engine.label}: {done}",
        data=data,
    )


def _check_placement(
    engine: str, arm: Arm, trials: Sequence[Trial], host: Host
) -> Iterator[SelfCheck]:
    """Check that the model ran on the GPU, if there is one, and that its memory was seen."""
    name, device = f"GPU use by {engine}", arm.effective.get("device", arm.engine.variant)
    if host.gpu_fault:
        yield SelfCheck(name=name, result="failed", detail=host.gpu_fault)
    elif host.accelerator == "cpu":
        yield SelfCheck(name=name, result="not-measured", detail="this host has no usable GPU")
    else:
        is_unused = device == "cpu" or arm.effective.get("gpu_layers") == 0
        detail = f"the model ran on {'the CPU' if is_unused else device}"
        yield SelfCheck(name=name, result="failed" if is_unused else "passed", detail=detail)

    assert arm.weights, "a managed engine has them"
    name, last, weights = f"memory of {engine}", trials[-1].telemetry, arm.weights.size_bytes
    if (peak := last.peak_memory_bytes) is None:
        yield SelfCheck(name=name, result="failed", detail=last.missing["peak_memory_bytes"])
        return
    detail = f"{format_bytes(peak)} ({last.peak_memory_source}), for weights of "
    is_seen = peak >= MIN_SHARE_OF_WEIGHTS * weights
    yield SelfCheck(
        name=name, result="passed" if is_seen else "failed", detail=detail + format_bytes(weights)
    )


def _try_sandbox(progress: Progress) -> Iterator[SelfCheck]:
    sandbox = open_sandbox(progress, unconfined=False)  # which proves the walls
    if failure := sandbox.run({"right": "assert sorted([2, 1]) == [1, 2]"}):
        yield SelfCheck(name="sandbox", result="failed", detail=f"right code failed: {failure}")
    elif not sandbox.run({"wrong": "assert sorted([2, 1]) == [2, 1]"}):
        yield SelfCheck(name="sandbox", result="failed", detail="wrong code passed")
    else:
        detail = f"{sandbox.name} grades code, and keeps it from files, network and processes"
        yield SelfCheck(name="sandbox", result="passed", detail=detail)


def _try_load(request: Request, host: Host, progress: Progress) -> Iterator[SelfCheck]:
    (subject,) = Provisioner(request, host, progress).subjects()
    launch = subject.launch_settings(subject.spec.settings, CONTEXT)
    settings = Settings(**GREEDY, max_tokens=8)
    samples: list[dict[str, Any]] = []
    with (
        progress.step("Self-test: the readings at rest, and under load"),
        Monitor(samples.append) as monitor,
        scratch_log() as log,
    ):
        is_slow = any(name in monitor.coverage().measured for name in SLOW_READINGS)
        time.sleep(IDLE_S if is_slow else SHORT_S)
        idle = samples.copy()
        with subject.engine.start(subject.load, launch, log) as server:
            monitor.watch(server.pid)
            first = len(samples) + 1  # the one before began without the engine
            deadline = time.monotonic() + 2 + (LOAD_S if is_slow else SHORT_S)
            while time.monotonic() < deadline and not monitor.danger():
                # Each prompt starts anew, so that the engine's cache spares it no work.
                prompt = f"{time.time_ns()}:" + " stone" * PROMPT_WORDS[host.accelerator]
                if failure := server.ask(server.body(prompt, settings)).failure:
                    raise WhybenchError(f"The engine failed under load: {failure.message}", "")
            loaded = samples[first:]
        unavailable = monitor.coverage().unavailable
    data = {"idle": list(map(_impersonal, idle)), "loaded": list(map(_impersonal, loaded))}
    detail = f"{subject.engine.build.label} worked for {count(len(loaded), 'second')}"
    yield SelfCheck(name="load", result="passed", detail=detail, data=data)
    yield from Response(host, unavailable, subject.load.size_bytes or 0, idle, loaded).checks()


def _impersonal(sample: dict[str, Any]) -> dict[str, Any]:
    """Keep the numbers and the reasons, without other programs' names or a GPU's UUID."""
    kept = {name: each for name, each in sample.items() if not isinstance(each, dict)}
    return kept | {"missing": sample["missing"]}


class _WithoutNotes(Progress):
    """A round's notes name its folder and its report, which are about to be deleted."""

    def __init__(self, progress: Progress) -> None:
        self._progress = progress

    def warn(self, message: str) -> None:
        self._progress.warn(message)

    def confirm(self, question: str) -> bool:
        return self._progress.confirm(question)

    @contextmanager
    def step(self, label: str, total_bytes: int | None = None) -> Iterator[Callable[[int], None]]:
        with self._progress.step(label, total_bytes) as advance:
            yield advance
