"""The generated pages are up to date, and describe what the commands really print."""

import shlex

import pytest

from tests.interface import CALLS, COMMANDS, copy_samples
from tests.reference.outputs import OUTPUTS, Failure
from tests.reference.pages import PAGES

SHAPES = {call: shape for calls, shape in OUTPUTS.items() for call in calls}
EXPECTED_TO_FAIL = ("show missing", "explain ./old whole", "gate ./old whole")
# With CALLS, these reach every shape that outputs.py declares, but for the fleet's two.
MORE_CALLS = (
    "show ./old --failed",
    "show whole --tests",
    "status",
    "grade whole --to-sheet sheet.csv",
    "import published.csv",
    "verify {launch} --knob max_tokens=2",
    "suite freeze four.jsonl",
    "engine install llama.cpp@{own}",
    "engine list",
    "cache list",
    "cache prune --yes",
)


@pytest.mark.parametrize("path", PAGES, ids=lambda path: path.name)
def test_a_generated_page_is_up_to_date(path):
    is_current = path.read_text(encoding="utf-8") == PAGES[path]()
    assert is_current, f"docs/reference/{path.name} is out of date. Run: make docs"


def test_every_command_has_its_output_declared():
    assert {call for call in SHAPES if "--" not in call} == set(COMMANDS)


def shape_of(call):
    words = set(call.split())
    matching = [name for name in SHAPES if set(name.split()) <= words]
    return SHAPES[max((name for name in matching if call.startswith(name.split()[0])), key=len)]


def test_the_commands_print_the_declared_keys_and_types(lab):
    copy_samples(lab.folder)
    lab.write("published.csv", "model,benchmark,score,source\nowner/model,GSM8K,80.5,vendor\n")
    blanks = {"launch": shlex.join(lab.launch()), "own": shlex.quote(str(lab.own_build()))}

    for call in (*CALLS, *(call.format(**blanks) for call in MORE_CALLS)):
        fails = call in EXPECTED_TO_FAIL
        printed = lab.json(*shlex.split(call), expect=2 if fails else 0)
        shape = Failure if fails else shape_of(call)
        assert shape.model_validate(printed).model_dump(mode="json") == printed, call
