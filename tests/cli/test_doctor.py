import getpass
import json
import re
import socket

import pytest

import whybench
from tests.models.samples import write_gguf
from whybench.host import Concern, describe_host
from whybench.host.doctor import Checkup
from whybench.host.sources import Coverage
from whybench.records.telemetry import COUNTERS, LEVELS, RATES
from whybench.reports.terminal.checks import checkup_text

BLIND = Coverage({}, dict.fromkeys([*LEVELS, *COUNTERS], "no sensor"))
BRIEFLY = {"repeats": 1, "no_verify": True, "no_report": True}


def test_every_reading_is_measured_or_explained_and_the_capture_is_impersonal(lab):
    write_gguf(model := lab.folder / "m-Q8_0.gguf")
    checkup = lab.json("doctor", model, "--capture")

    assert checkup["model_bytes"] == model.stat().st_size
    assert "rss_bytes" in checkup["measured"]
    for name in (*LEVELS, *COUNTERS, *RATES):
        assert (name in checkup["measured"]) != (name in checkup["unavailable"])
    capture = json.loads((lab.folder / checkup["capture"]).read_text())
    assert capture["readings"]["system_memory_used_bytes"] > 0
    words = set(re.findall(r"[\w.-]+", json.dumps(capture | {"host": None})))
    assert not words & {getpass.getuser(), socket.gethostname(), lab.folder.parent.name}
    assert lab.json("list") == {"rounds": []}


def test_a_model_that_is_not_there_is_bad_input_and_nothing_is_saved(lab):
    assert "absent.gguf" in lab.run("doctor", "./absent.gguf", "--capture", expect=2).stderr
    assert not (lab.folder / "results").exists()


def test_concerns_come_first_and_what_cannot_be_ruled_out_is_said():
    checkup = Checkup(
        host=describe_host(),
        model_bytes=None,
        concerns=[Concern(kind="battery", what="It is on battery.", remedy="Plug it in.")],
        measured=dict.fromkeys(["rss_bytes", "cpu_busy_s", "on_battery", "slept_s"], "somewhere"),
        unavailable=dict.fromkeys(["cpu_temperature_c", "gpu_temperature_c"], "no sensor"),
        keeps_awake_with=None,
        capture=None,
    )
    text = checkup_text(checkup)
    assert text.startswith("1 thing would spoil a round:\n  It is on battery.\n    Plug it in.")
    assert "With no thermal readings" in text
    assert "no sensor: cpu_temperature_c, gpu_temperature_c" in text


def test_a_round_warns_before_its_first_trial_of_what_the_host_cannot_measure(lab, monkeypatch):
    monkeypatch.setattr("whybench.host.monitor.Monitor.coverage", lambda _: BLIND)
    with pytest.warns(whybench.WhybenchWarning) as heard:
        whybench.run(launch=lab.launch()[1], suite="four.jsonl", order="fixed", **BRIEFLY)
    (said,) = [str(each.message) for each in heard if "cannot measure" in str(each.message)]
    assert "temperature (no sensor) or energy (no sensor)" in said
