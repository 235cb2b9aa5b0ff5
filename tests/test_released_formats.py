"""Folders as they were saved under each format. The fixtures must never be changed."""

import json
import shutil
from pathlib import Path

from tests.scripted import impostors
from whybench.host import describe_host
from whybench.progress import Progress
from whybench.store.lockfile import Lock
from whybench.store.rounds import SavedRound
from whybench.workflows.request import read_suites, request_from_flags
from whybench.workflows.show import show_round

FIXTURES = Path(__file__).parent / "fixtures"
LAB = FIXTURES / "lab-format-1"
SAVED = SavedRound.open(next((LAB / "results").iterdir()))


def holds_all_of(saved, read):
    """A later version may add keys, and may lose none."""
    if isinstance(saved, dict):
        return all(key in read and holds_all_of(value, read[key]) for key, value in saved.items())
    if isinstance(saved, list):
        return len(saved) == len(read) and all(map(holds_all_of, saved, read))
    return saved == read


def test_the_round_opens_whole_and_unaltered():
    record = json.loads((SAVED.folder / "round.json").read_bytes())
    assert holds_all_of(record, SAVED.record.model_dump(mode="json"))
    lines = [json.loads(line) for line in (SAVED.folder / "trials.jsonl").read_bytes().splitlines()]
    assert holds_all_of(lines, [trial.model_dump(mode="json") for trial in SAVED.trial_lines()])

    summary = show_round(LAB / "results", "whole", Progress())
    assert (summary.status, summary.sealed, summary.altered) == ("complete", True, ())


def test_the_config_and_its_suite_still_ask_for_that_round():
    request = request_from_flags({"config": str(LAB / "config.yaml")}, Progress())
    (spec,), (arm,) = request.config.arms, SAVED.record.arms
    assert spec.settings == arm.requested.settings
    assert spec.protocol.but(tools="prompted") == arm.requested.protocol
    assert request.config.judge == SAVED.record.judge.requested
    assert tuple(read_suites(request, Progress())) == SAVED.record.suites


def test_the_lock_still_pins_what_that_round_ran_on():
    lock, (arm,) = Lock(LAB / "whybench.lock", SAVED.record.host), SAVED.record.arms
    assert lock.engines["llama.cpp"] == arm.engine
    assert arm.weights.sha256 in lock.models[arm.model].weights.values()


def test_a_round_of_format_2_opens_whole_and_unaltered():
    saved = SavedRound.open(FIXTURES / "round-format-2")
    record = json.loads((saved.folder / "round.json").read_bytes())

    assert holds_all_of(record, saved.record.model_dump(mode="json"))
    assert (record["format"], saved.altered(), len(saved.trials())) == (2, [], 1)
    assert "Is 91 a prime number?" in saved.record.arms[0].sample_prompts["question"]


def test_a_round_begun_on_ollamas_openai_route_ends_there_and_is_repeated_natively(lab):
    folder = shutil.copytree(FIXTURES / "ollama-format-1", lab.folder / "results" / "old")
    with impostors.Impostor(impostors.ollama()) as ollama:
        record = json.loads((folder / "round.json").read_bytes())
        record["host"] = describe_host().model_dump(mode="json")
        record["arms"][0]["requested"]["url"] = ollama.url
        (folder / "round.json").write_text(written := json.dumps(record))

        resumed = lab.run("resume", folder, "--yes", "--no-report")
        through_v1 = ollama.asked[-1]
        again = lab.json("round", "--from", folder, "--yes", "--no-report", "--no-verify")

    assert "began on Ollama's OpenAI route, and is finished on it" in resumed.stderr
    assert "Score 100.0 (2 scored)" in resumed.stdout
    assert (folder / "round.json").read_text() == written
    assert (through_v1["prompt"], through_v1["body"]["repeat_penalty"]) == ("Q-b", 1)
    assert ollama.asked[-1]["body"]["options"]["repeat_penalty"] == 1
    (change,) = lab.json("explain", folder, again["round"])["changes"]
    assert (change["a"], change["b"]) == ("Ollama 0.12.6 /v1", "Ollama 0.12.6 /api/chat")
