"""`whybench.run`, `load` and `explain`, as a script uses them."""

import subprocess
import sys

import pytest

import whybench

pytestmark = pytest.mark.filterwarnings("ignore::whybench.WhybenchWarning")


@pytest.fixture
def run(lab, serve):
    url = serve().url
    usual = {"suite": lab.folder / "four.jsonl", "order": ["fixed"], "no_report": True}
    return lambda **config: whybench.run(url=url, no_verify=True, **usual | config)


def test_a_round_gives_what_show_prints_and_prints_nothing(lab, run, capfd):
    night = run(name="a", set={"top_k": 40}, repeats=2)
    assert capfd.readouterr().out == ""
    assert night.to_dict() == whybench.load("a").to_dict() == lab.json("show", "a")
    assert night.to_dict()["arms"][0]["settings"]["requested"] == {"top_k": 40}
    assert list(night.trials()) == lab.lines(night.to_dict(), "trials.jsonl")
    assert f"{night}\n" == lab.run("show", "a").stdout


def test_one_arm_gives_only_its_own_trials(run):
    run(name="a", vary={"top_k": (5, 40)})
    assert [trial["arm"] for trial in whybench.load("a:top_k=5").trials()] == ["top_k=5"] * 4


def test_explain_gives_what_the_command_prints(lab, run):
    run(name="a", results="elsewhere")
    whybench.run(from_="a", name="b", set={"top_k": 3}, results="elsewhere", no_verify=True)
    found = whybench.explain("a", "b", results="elsewhere").to_dict()
    assert found["changed"] == ["settings.top_k"]
    assert found == lab.json("explain", "a", "b", "--results", "elsewhere")


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        (lambda: whybench.load("missing"), "no round 'missing'"),
        (lambda: whybench.run(suit="smoke"), "Did you mean 'suite'"),
        (lambda: whybench.run(set={"temprature": 1}), "Did you mean 'temperature'"),
    ],
)
def test_bad_input_raises_our_error(lab, call, cause):
    with pytest.raises(whybench.WhybenchError, match=cause):
        call()


def test_importing_the_package_loads_no_library():
    script = "import sys, whybench; print({'numpy', 'pydantic', 'httpx'} & {*sys.modules})"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"
