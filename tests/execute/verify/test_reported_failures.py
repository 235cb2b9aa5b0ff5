"""Ways in which people have published a number for a setting that was never in force."""

import pytest

from tests.scripted.knobs import TemplateServer, finding, probed, verified, without
from whybench.records.round import Weights
from whybench.records.settings import GREEDY

TURNS = "{% for m in messages %}{{ m.content }}{% endfor %}"


def test_a_prompt_that_says_medium_at_every_level_is_not_labelled_high(serve):
    server = serve(template="effort=medium {prompt}")
    arms = verified(server, {"reasoning_effort": "low"}, {"reasoning_effort": "high"})
    assert [arm.ignored for arm in arms] == [("reasoning_effort",)] * 2
    assert arms[1].knobs[0].evidence["method"] == "rendered prompt"


def test_reasoning_with_thinking_off_is_recorded_as_requested_off_and_observed_on(serve):
    server = serve(replies={"": {"reasoning": ["hmm, "] * 120, "content": ["ok"]}})
    found = probed(server, "thinking", False)
    assert found.verdict == "ignored"
    assert (found.evidence["value"], found.evidence["observed"]) == ("false", True)


def test_a_penalty_is_judged_for_each_server_on_a_prompt_that_forces_repetition(toy):
    deaf = toy(reads=without("repeat_penalty"))
    assert probed(deaf, "repeat_penalty", 4).verdict == "ignored"
    assert any("tick 30 times" in note["prompt"] for note in deaf.asked)
    assert probed(toy(), "repeat_penalty", 4).verdict == "applied"


@pytest.mark.parametrize(("name", "value"), [("top_k", 1), ("min_p", 1)])
def test_a_cutoff_that_does_not_collapse_hot_sampling_is_ignored(toy, name, value):
    found = probed(toy(reads=without("top_k", "min_p")), name, value, temperature=2)
    assert found.verdict == "ignored"
    assert "must give the greedy reply" in found.summary


def test_every_sampler_value_is_sent_so_that_no_default_of_the_server_applies(toy):
    server = toy(habit={"temperature": 1, "repeat_penalty": 1.15})
    (arm,) = verified(server, {})
    for note in server.asked:
        assert {name: note["body"][name] for name in GREEDY} == GREEDY
        assert note["body"]["repetition_penalty"] == 1
    assert "temperature" not in arm.effective  # the server did not say, so it is unknown


def test_a_penalty_in_the_models_files_is_sent_only_when_asked_for_and_is_then_proved(toy):
    unknown = dict.fromkeys(Weights.model_fields)
    weights = Weights.model_construct(**unknown).but(
        name="scripted", published_sampling={"repeat_penalty": 1.15}
    )
    server = toy(reads=without("repeat_penalty"))
    greedy, published = verified(server, {}, {"sampling": "published"}, weights=weights)
    assert (greedy.sent.repeat_penalty, published.sent.repeat_penalty) == (1, 1.15)
    assert "sampling=published is ignored: for repeat_penalty" in published.knobs[0].summary


def test_a_doubled_bos_is_counted_and_warned_of(serve, listener):
    server = serve(template="<s>{prompt}", first_tokens=[1, 1])
    arms = verified(server, {}, {}, progress=listener)
    found = finding(arms[1], "bos")
    assert (found.topic, found.verdict, found.arm) == ("template", "found", "1")
    assert found.evidence == {"bos_count": 2, "prompt_tokens": 5}
    assert listener.heard == [found.summary]
    assert verified(serve(template="<s>{prompt}", first_tokens=[1]), {})[0].knobs == ()


@pytest.mark.parametrize("today", ["03 Mar 2026", "2026-03-04", "March 4, 2026"])
def test_a_printed_date_is_found_and_a_fixed_one_is_not(toy, today):
    server = toy(TemplateServer, jinja="Today: {{ now }}\n" + TURNS, variables={"now": today})
    assert finding(verified(server, {})[0], "date").evidence == {"example": today}
    assert verified(toy(TemplateServer, jinja=f"Today: {today}\n{TURNS}"), {})[0].knobs == ()
