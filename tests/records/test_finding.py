import pytest
from pydantic import ValidationError

from whybench.records.finding import Command, Finding
from whybench.records.settings import Settings

SOUND = {"topic": "cause", "subject": "quant", "verdict": "found", "summary": "It is."}


@pytest.mark.parametrize(
    "typo", [{"topic": "cuase"}, {"verdict": "ruled_out"}, {"evidence": {"notabel": True}}]
)
def test_a_misspelt_finding_is_refused(typo):
    with pytest.raises(ValidationError):
        Finding(**SOUND | typo)


def test_a_copy_with_an_unknown_key_is_refused():
    with pytest.raises(TypeError, match="temprature"):
        Settings().but(temprature=1)


def test_a_command_is_saved_as_a_quoted_line_and_read_back():
    finding = Finding(**SOUND, next=Command.of("round", "--from", "a b; c"))
    assert finding.model_dump()["next"] == "whybench round --from 'a b; c'"
    assert Finding.model_validate_json(finding.model_dump_json()) == finding
