import pytest

from tests.scripted.knobs import KnobServer, without
from tests.scripted.lab import eventually


@pytest.fixture
def url():
    with KnobServer({"reads": [*without("top_k", "repeat_penalty"), "repetition_penalty"]}) as toy:
        yield toy.url


def test_each_value_gets_a_finding_and_an_ignored_knob_exits_with_3(lab, url):
    knobs = ["--knob", "temperature=0,0.7", "--knob", "top_k=40"]
    printed = lab.json("verify", "--url", url, *knobs, expect=3)
    assert [(f["subject"], f["evidence"]["value"], f["verdict"]) for f in printed["findings"]] == [
        ("temperature", "0", "applied"),
        ("temperature", "0.7", "applied"),
        ("top_k", "40", "ignored"),
    ]
    assert [path.name for path in lab.folder.iterdir()] == ["four.jsonl"]


def test_the_text_names_the_spelling_that_works_and_the_one_that_is_dropped(lab, url):
    printed = lab.run("verify", "--url", url, "--knob", "repeat_penalty=1.1").stdout
    assert "repeat_penalty=1.1 is applied" in printed
    assert "The server reads repetition_penalty, and ignores repeat_penalty." in printed


@pytest.mark.parametrize(
    ("knob", "said"),
    [("effort=low", "reasoning_effort"), ("top_k", "KEY=VALUE"), ("quant=Q4_0", "not a setting")],
)
def test_a_bad_knob_is_refused_before_anything_starts(lab, knob, said):
    error = lab.json("verify", "--knob", knob, expect=2)["error"]
    assert error.startswith(f"--knob {knob}: ")
    assert said in error


def test_the_effort_sweep_has_an_arm_for_each_level(lab, url):
    plan = lab.round("--url", url, "--config", "effort-sweep", "--dry-run")
    levels = [arm["settings"]["reasoning_effort"] for arm in plan["arms"]]
    assert levels == ["low", "medium", "high"]


def test_an_interrupted_check_has_printed_the_verdicts_that_it_reached(lab):
    with KnobServer({}) as toy:
        respond = toy.respond
        toy.respond = lambda body: {"hang": True} if body.get("top_k") else respond(body)
        runner = lab.start("verify", "--url", toy.url, "--knob", "temperature=0.7")
        eventually(lambda: "Checking that the default" in runner.stderr.readline())
        runner.kill()
        assert "temperature=0.7 is applied" in runner.communicate()[0]
