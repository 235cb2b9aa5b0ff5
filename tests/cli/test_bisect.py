"""`whybench bisect` on a user's own builds, and on release archives."""

import json
import shlex
import sys

from tests.cli.test_pins import ON_THE_CPU
from tests.models.samples import write_gguf
from tests.scripted.lab import SERVER
from whybench.engines.llama_cpp.builds import builds_between
from whybench.host import describe_host


def own_build(lab, name, **script):
    path = lab.write(f"{name}/script.json", json.dumps({"template": "{prompt}", **script}))
    command = shlex.join([sys.executable, "-S", str(SERVER), str(path)])
    server = lab.write(f"{name}/bin/llama-server", f'#!/bin/sh\nexec {command} "$@"\n')
    server.chmod(0o755)
    return f"llama.cpp@{server}"


def test_own_builds_are_bisected_past_a_broken_one_and_no_pin_moves(lab):
    changed = {"Q-c": {"content": ["not ", "quite"]}}
    builds = [own_build(lab, name) for name in ("v1", "v2")]
    builds += [own_build(lab, name, replies=changed) for name in ("v3", "v5")]
    own_build(lab, "v4", exit=1, print="error loading model")
    (lab.folder / "v0").mkdir()  # it did not compile
    write_gguf(lab.folder / "m.gguf")
    for engine in (builds[0], builds[-1]):
        lab.round("m.gguf", "--engine", engine, "--no-verify", *ON_THE_CPU)
    lock = (lab.folder / "whybench.lock").read_bytes()
    command = ["bisect", "--measure", "replies", "--builds", "v2,v3,v4,v0"]

    assert "with --builds" in lab.json("bisect", expect=2)["error"]
    assert "'v9' is not a build" in lab.json("bisect", "--builds", "v2,v9", expect=2)["error"]
    assert "both ran on" in lab.json("bisect", "latest", "latest", expect=2)["error"]
    among = lab.json(*command[:-1], "v4,v0")
    found = lab.json(*command)

    assert [step["verdict"] for step in among["steps"]] == ["bad", "skipped", "skipped"]
    assert [found["last_good"], found["first_bad"]] == builds[1:3]
    assert found["request"]["messages"] == [{"role": "user", "content": "Q-c"}]
    repro = lab.run(*command).stdout.partition("For a bug report:")[2]
    assert "llama-server --model model.gguf" in repro
    assert 'Expected "ok"\n  Got      "not quite"' in repro
    assert str(lab.folder) not in repro
    assert (lab.folder / "whybench.lock").read_bytes() == lock
    assert [path.name for path in lab.folder.glob("*whybench.lock*")] == ["whybench.lock"]


def test_every_release_lies_between_two_tags():
    host = describe_host()
    assert builds_between("b98", "b101", host) == ["b99", "b100"]
    assert builds_between("source:b9", "source:b7", host) == ["source:b8"]
    assert builds_between("98", "b101", host) is None
