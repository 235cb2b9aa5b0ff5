"""A script written against a release keeps working. The descriptions must never be changed."""

import json

import pytest

from tests.interface import FIXTURES, describe_calls, describe_flags

RELEASES = {path.stem: json.loads(path.read_text()) for path in FIXTURES.glob("interface/*.json")}
for_each_release = pytest.mark.parametrize("released", RELEASES.values(), ids=RELEASES)


def lost(then, now):
    return {name: gone for name in then if (gone := set(then[name]) - set(now.get(name, ())))}


@for_each_release
def test_every_released_command_keeps_its_arguments_and_flags(released):
    assert lost(released["flags"], describe_flags()) == {}


@for_each_release
def test_every_released_call_keeps_its_exit_code_and_json_keys(lab, released):
    then = released["calls"]
    codes = iter(call["exit"] for call in then.values())

    def run(words):
        done = lab.run(*words, expect=next(codes))
        return done.returncode, done.stdout

    now = describe_calls(lab.folder, run)
    keys = ({name: call["keys"] for name, call in calls.items()} for calls in (then, now))
    assert lost(*keys) == {}
