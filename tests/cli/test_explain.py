import json
import shlex
import shutil

import pytest

from tests.models.samples import write_gguf
from tests.scripted.weighing import WeighingServer

TWICE = ["--order", "fixed", "--repeats", "2", "--no-verify"]
WRONG = {"Q-b": {"content": ["no"]}}


def causes(explanation):
    return {f["subject"]: f["verdict"] for f in explanation["findings"] if f["topic"] == "cause"}


@pytest.fixture
def upgraded(lab):
    """The build, which does harm, and a setting, which does none, change together."""
    write_gguf(lab.folder / "m.gguf")
    lab.round("m.gguf", "--name", "old", *lab.named_build("one"), *TWICE)
    worse = lab.named_build("two", replies=WRONG)
    lab.round("m.gguf", "--name", "new", *worse, "--set", "top_k=5", *TWICE)
    return lab


def test_two_changes_are_confounded_until_the_follow_up_has_run(upgraded):
    lab, lock = upgraded, (upgraded.folder / "whybench.lock").read_bytes()
    text = lab.run("explain").stdout
    assert text.startswith(
        "Score fell 25.0 points (100.0 → 75.0): the model got worse.\nA is old, and B is new."
    )
    assert "Confounded: the engine" in text
    assert text.endswith("whybench explain old new --run\n")

    settled = lab.json("explain", "--run")

    assert settled["changed"] == ["engine", "settings.top_k"]
    assert causes(settled) == {
        "engine": "found",
        "settings.top_k": "ruled-out",
        "noise": "ruled-out",
    }
    follow_up = lab.json("show", settled["follow_up"])
    assert (follow_up["kind"], follow_up["suites"]) == ("follow-up", {"four": 4})
    assert follow_up["trials"] == 4  # the one reply that changed, on each arm
    (seal := lab.folder / follow_up["round"] / "seal.json").unlink()  # as a late kill leaves it
    assert (lab.json("explain", "--run"), seal.exists()) == (settled, True)
    assert (lab.folder / "whybench.lock").read_bytes() == lock


def test_a_build_that_was_overwritten_stays_confounded_with_the_reason(upgraded):
    program = upgraded.folder / "one/llama-server"
    program.write_text(program.read_text() + "# rebuilt\n")

    explanation = upgraded.json("explain", "--run")

    assert causes(explanation)["engine"] == "confounded"
    assert causes(explanation)["settings.top_k"] == "ruled-out"
    assert "is not the build that the saved round ran on" in explanation["findings"][0]["summary"]


def test_stored_commands_of_both_rounds_are_confirmed_before_they_run(lab, tmp_path):
    for name, replies in (("one", {}), ("two", WRONG)):
        command = lab.launch(replies=replies)[1].replace("script.json", f"{name}.json")
        shutil.copy(lab.folder / "script.json", lab.folder / f"{name}.json")
        lab.round("--launch", f"{command} --{name}", *TWICE)
    shutil.rmtree(tmp_path / "cache")  # as on another machine
    asked = len(lab.asked())

    error = lab.json("explain", "--run", expect=2)["error"]

    assert all(word in error for word in ("--one", "--two", "--yes"))
    assert len(lab.asked()) == asked
    assert causes(lab.json("explain", "--run", "--yes"))["engine"] == "found"


def test_the_follow_up_clears_a_setting_of_what_changed_inside_a_server(lab, serve):
    server = serve()
    lab.round("--url", server.url, *TWICE)
    server.script["replies"] = WRONG
    lab.round("--url", server.url, "--set", "top_k=5", *TWICE)

    before, after = lab.json("explain"), lab.json("explain", "--run")

    assert "quant" in before["unknown"]
    assert "quant" in before["findings"][0]["evidence"]["assumed_same"]
    assert "found" not in causes(after).values()
    assert after["findings"][0]["summary"].startswith("Not reproduced")


def test_the_gate_takes_the_gravest_of_the_arms_that_it_pairs_by_name(lab, serve):
    server = serve()
    flags = ["--url", server.url, *TWICE]
    lab.round("--name", "one", *flags)
    lab.round("--name", "good", "--vary", "top_k=1,2", *flags)
    server.script["replies"] = WRONG
    lab.round("--name", "bad", "--vary", "top_k=1,2", *flags)

    failed = lab.json("gate", expect=4)

    assert (failed["delta"]["behaviour"], failed["gate"]["verdict"]) == (-25, "fail")
    assert [other["b"]["arm"] for other in failed["other_arms"]] == ["top_k=2"]
    assert lab.run("gate", "--threshold", "25").stdout.startswith("PASS.")
    assert lab.run("gate", "one", "bad:top_k=2", expect=4).stdout.startswith("FAIL.")
    assert "top_k=1; top_k=2" in lab.json("explain", "one", "bad", "--run", expect=2)["error"]
    assert "--threshold" in json.dumps(lab.json("gate", "--threshold", "nan", expect=2))


def test_next_commands_run_as_printed_when_the_rounds_lie_elsewhere(lab, serve):
    server, elsewhere = serve(), ["--results", "my rounds"]
    flags = ["--url", server.url, "--order", "fixed", "--no-verify", *elsewhere]
    lab.round(*flags)
    server.script["replies"] = WRONG
    lab.round(*flags, "--set", "top_k=5")

    gated = lab.json("gate", *elsewhere, expect=5)

    assert gated["findings"][0]["next"] == gated["experiment"]["command"]
    assert lab.json(*shlex.split(gated["experiment"]["command"])[1:])["follow_up"]
    assert lab.json(*shlex.split(gated["gate"]["next"][0])[1:], "--no-report")["arms"]


def test_a_gate_that_runs_confirms_a_single_pass_and_fails(lab):
    write_gguf(lab.folder / "m.gguf")
    once = ["m.gguf", "--order", "fixed", "--no-verify"]
    lab.round(*once, *lab.named_build("one"))
    lab.round(*once, *lab.named_build("two", replies=WRONG))

    [command] = lab.json("gate", expect=5)["gate"]["next"]
    settled = lab.json(*shlex.split(command)[1:], expect=4)

    assert command.endswith("--run")
    assert (settled["behaviour"]["exact"], settled["gate"]["next"]) == (True, [])


def test_a_follow_up_stops_at_its_deadline_and_the_next_run_goes_on_with_it(lab):
    write_gguf(lab.folder / "m.gguf")
    lab.round("m.gguf", *lab.named_build("one"), *TWICE)
    lab.round("m.gguf", *lab.named_build("two", replies=WRONG), "--set", "top_k=5", *TWICE)
    script = lab.folder / "one.json"
    sound = script.read_text()
    script.write_text(json.dumps(json.loads(sound) | {"replies": {"Q-b": {"hang": True}}}))

    stopped = lab.json("explain", "latest~1", "latest", "--run", "--until", "8s")
    script.write_text(sound)
    finished = lab.json(*shlex.split(stopped["experiment"]["command"])[1:])

    assert causes(stopped)["engine"] == "confounded"
    assert causes(finished)["engine"] == "found"
    assert len(list((lab.folder / "results").glob("*follow-up*"))) == 1


def test_a_setting_is_not_blamed_where_the_fingerprint_shows_other_weights(lab):
    with WeighingServer({}) as server:
        flags = ["--url", server.url, "--order", "fixed", "--repeats", "2", "--allow-ignored"]
        lab.round(*flags)
        server.script |= {"drift": 1, "replies": WRONG}
        lab.round(*flags, "--set", "max_tokens=99")

    explanation = lab.json("explain")

    verdicts = {(f["topic"], f["subject"]): f["verdict"] for f in explanation["findings"]}
    assert verdicts["fingerprint", "probabilities"] == "found"
    assert causes(explanation)["settings.max_tokens"] == "confounded"
