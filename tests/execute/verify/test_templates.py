"""Servers that show their prompt. The templates are ours, in the manner of published ones."""

import pytest

from tests.scripted.knobs import TemplateServer, finding, probed, verified
from whybench.engines import Server
from whybench.engines.client.connection import Client
from whybench.engines.client.field_names import COMMON
from whybench.errors import BadInput
from whybench.execute.verify import refuse_rejected_level
from whybench.records.settings import Settings

TURNS = "{% for m in messages %}{{ m.content }}\n{% endfor %}"
PRINTS = "Effort: {{ reasoning_effort | default('medium') }}\n" + TURNS
STRICT = (
    "{% set level = reasoning_effort | default('xhigh') %}"
    "{% if level not in ['low', 'medium', 'xhigh'] %}{{ raise_exception('no') }}{% endif %}"
    "Effort: {{ level }}\n" + TURNS
)
SILENT_MEDIUM = (
    "{% if reasoning_effort == 'low' %}Hurry.{% elif reasoning_effort == 'high' %}Ponder."
    "{% endif %}" + TURNS
)
SWITCH = TURNS + "{% if enable_thinking is false %}<think></think>{% endif %}"


@pytest.fixture
def templated(toy):
    return lambda jinja, **script: toy(TemplateServer, jinja=jinja, **script)


def verdicts(server, *levels):
    arms = verified(server, *({"reasoning_effort": level} for level in levels))
    return [finding(arm, "reasoning_effort").verdict for arm in arms]


def test_an_effort_that_reaches_the_prompt_is_applied_and_the_lines_are_shown(templated):
    low, _ = verified(templated(PRINTS), {"reasoning_effort": "low"}, {"reasoning_effort": "high"})
    assert finding(low, "reasoning_effort").evidence["lines"] == ["-Effort: high", "+Effort: low"]
    assert low.spelling["reasoning_effort"] == ("chat_template_kwargs.reasoning_effort",)


@pytest.mark.parametrize(
    ("jinja", "default"), [(PRINTS, "medium"), (STRICT, "xhigh"), (SILENT_MEDIUM, "medium")]
)
def test_the_default_level_is_reported_and_is_not_ignored(templated, jinja, default):
    unset, given = verified(templated(jinja), {}, {"reasoning_effort": default})
    assert finding(unset, "reasoning_effort").evidence == {"default": default}
    assert finding(given, "reasoning_effort").verdict == "applied"
    assert "the template's default" in finding(given, "reasoning_effort").summary


def test_two_arms_whose_levels_render_alike_are_both_ignored(templated):
    found = verdicts(templated(SILENT_MEDIUM), "low", "medium", "xhigh")
    assert found == ["applied", "ignored", "ignored"]


def test_a_level_that_the_template_does_not_know_is_not_taken_for_its_default(templated):
    assert verdicts(templated(SILENT_MEDIUM), "hihg") == ["ignored"]
    assert verdicts(templated(SILENT_MEDIUM), "xhigh") == ["unverified"]


def test_an_effort_that_is_read_only_while_thinking_says_so(templated):
    server = templated("{% if thinking %}{{ reasoning_effort }}{% endif %}" + TURNS)
    assert "unless you set thinking=true" in probed(server, "reasoning_effort", "max").summary
    assert probed(server, "reasoning_effort", "max", thinking=True).verdict == "applied"


def test_a_rejected_level_is_an_error_that_names_the_levels(templated):
    with Client(templated(STRICT).url) as http, pytest.raises(BadInput) as error:
        refuse_rejected_level(Server(http, "m", COMMON), Settings(reasoning_effort="high"))
    assert "rejects reasoning_effort=high" in error.value.cause
    assert error.value.remedy == "It takes low, medium and xhigh."


def test_thinking_is_reported_as_on_by_default_and_either_value_is_applied(templated):
    unset, on, off = verified(templated(SWITCH), {}, {"thinking": True}, {"thinking": False})
    assert finding(unset, "thinking").evidence == {"default": True}
    assert [finding(arm, "thinking").verdict for arm in (on, off)] == ["applied"] * 2
    assert off.spelling["thinking"] == ("chat_template_kwargs.enable_thinking",)


def test_a_plain_template_gives_no_findings(templated):
    assert verified(templated(TURNS), {})[0].knobs == ()


def test_a_system_prompt_that_the_template_skips_is_ignored(templated):
    assert probed(templated(TURNS), "system_prompt", "Hush.").verdict == "applied"
    last_only = templated("{{ messages[-1].content }}")
    assert probed(last_only, "system_prompt", "Hush.").verdict == "ignored"


def test_each_template_argument_has_a_verdict_of_its_own(templated):
    jinja = "{{ tone }}{% if messages[1] and keep %}!{% endif %}" + TURNS
    (arm,) = verified(templated(jinja), {"template_args": {"tone": "dry", "keep": 1, "tnoe": 1}})
    assert {knob.subject: knob.verdict for knob in arm.knobs} == {
        "template_args.tone": "applied",
        "template_args.keep": "unverified",
        "template_args.tnoe": "ignored",
    }
