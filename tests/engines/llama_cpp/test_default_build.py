"""The build that a bare `llama.cpp` gets, from a scripted channel whose good builds are real."""

import json
import re
import shlex
import shutil

import gguf
import pytest

from tests import real
from tests.system.installs.scripted_channel import ScriptedChannel
from whybench.engines.llama_cpp.default_build import check_build
from whybench.engines.llama_cpp.probe_model import write_probe_model
from whybench.host import describe_host
from whybench.models.gguf import read_gguf

VERSION = '[ "$1" = --version ] && echo "version: 1 (abc1234)" && exit\n'
WILL_NOT_RUN = "echo 'libcudart.so.13: cannot open shared object file'; exit 127"
NEW_FLAGS = VERSION + "echo 'error: invalid argument: --jinja'; exit 1"


@pytest.fixture
def working():
    """Ask for it before `channel`, which leaves the ordinary cache."""
    return f'exec {shlex.quote(str(real.engine("llama.cpp", "9222").executable))} "$@"'


@pytest.fixture
def channel(tmp_path, monkeypatch):
    scripted = ScriptedChannel(tmp_path / "channel")
    monkeypatch.setenv("WHYBENCH_CONDA_CHANNEL", scripted.folder.as_uri())
    monkeypatch.setenv("WHYBENCH_CACHE", str(tmp_path / "cache"))
    return scripted


def forget_the_channels_answers(tmp_path):
    shutil.rmtree(tmp_path / "cache" / "newest")


def install(lab, *flags, expect=0):
    done = lab.run("engine", "install", "llama.cpp", "--json", *flags, expect=expect)
    return json.loads(done.stdout), done.stderr


def default(lab):
    return lab.json("engine", "list")["engines"][0]["default"]


@pytest.mark.real
def test_the_newest_build_that_suits_the_host_is_pinned_and_stays(working, channel, lab, tmp_path):
    channel.publish(9999, working)
    channel.publish(10_003, working, size=700 * 10**6)
    channel.publish(10_004, working, depends=["__unix >=99"])  # for a newer system
    assert default(lab) == "10003"

    done, said = install(lab)
    assert done["build"]["version"] == "10003"
    assert "700 MB" in said

    channel.publish(10_005, working)
    forget_the_channels_answers(tmp_path)
    assert default(lab) == "10005"
    assert install(lab)[0]["build"] == done["build"]


@pytest.mark.real
def test_builds_that_fail_the_check_are_named_and_passed_over(working, channel, lab):
    wrong = "--override-kv llama.attention.layer_norm_rms_epsilon=float:inf"
    channel.publish(10_003, f"{working} {wrong}")
    channel.publish(10_002, f"{working} --log-disable")
    channel.publish(10_001, NEW_FLAGS)
    channel.publish(10_000, working)  # beyond the bound
    channel.publish(9222, working)

    done, said = install(lab)

    assert done["build"]["version"] == "9222"
    assert "10003 failed its check, and is not used. It computes a wrong reply" in said
    assert "10002 failed its check, and is not used. It does not report its threads" in said
    assert "10001 failed its check, and is not used. llama-server says: error: invalid" in said


@pytest.mark.real
def test_without_the_channel_an_installed_build_serves(working, channel, lab, tmp_path):
    channel.publish(10_001, working)
    install(lab)

    channel.publish(10_002, working).unlink()  # listed, and then the download fails
    for lock in ("half.lock", "offline.lock"):
        forget_the_channels_answers(tmp_path)
        done, said = install(lab, "--lock", lock)
        assert done["build"]["version"] == "10001"
        assert "could not be fetched" in said
        assert "failed its check" not in said
        shutil.rmtree(channel.folder, ignore_errors=True)
    assert default(lab) == "10001"


@pytest.mark.real
@pytest.mark.parametrize("build", ["8646", pytest.param("source", marks=pytest.mark.compiled)])
def test_older_and_newer_builds_pass_the_check(build):
    check_build(real.engine("llama.cpp", build), describe_host())  # it raises if they do not


def test_without_the_channel_or_a_build_the_network_is_blamed(channel, lab):
    shutil.rmtree(channel.folder)
    assert default(lab) is None
    assert "Check the network" in install(lab, expect=1)[0]["error"]


def test_when_no_build_works_nothing_is_pinned(channel, lab):
    channel.publish(10_002, WILL_NOT_RUN)
    channel.publish(10_001, NEW_FLAGS)
    done, said = install(lab, expect=1)
    assert "Tried: 10002, 10001." in done["error"]
    assert "libcudart.so.13" in said
    assert not (lab.folder / "whybench.lock").exists()


def test_a_full_gpu_is_not_held_against_a_build(channel, lab):
    channel.publish(10_002, VERSION + "echo 'cudaMalloc failed: out of memory'; exit 1")
    channel.publish(10_001, WILL_NOT_RUN)
    done, said = install(lab, expect=1)
    assert "Free some memory" in done["error"]
    assert "failed its check" not in said


@pytest.mark.parametrize(
    ("pinned", "named"), [(10_001, ["llama.cpp@10002"]), (10_002, [])], ids=["older", "newest"]
)
def test_a_remedy_names_a_newer_build_only_if_the_channel_has_one(channel, lab, pinned, named):
    too_old = VERSION + "echo \"error loading model: unknown pre-tokenizer type: 'next'\"; exit 1"
    for version in (10_001, 10_002):
        channel.publish(version, too_old)
    write_probe_model(lab.folder / "m.gguf")
    error = lab.round("m.gguf", "--engine", f"llama.cpp@{pinned}", expect=2)["error"]
    assert "too old for the pre-tokenizer type 'next'" in error
    assert re.findall(r"llama\.cpp@b?\d+", error) == named


def test_the_probe_model_is_a_gguf_to_llama_cpps_own_reader(tmp_path):
    path = write_probe_model(tmp_path / "probe.gguf")
    tensors = gguf.GGUFReader(path).tensors
    assert {tensor.tensor_type.name for tensor in tensors} == {"F32", "F16", "BF16", "Q8_0"}
    assert sum(tensor.n_elements for tensor in tensors) == read_gguf([path]).parameters
