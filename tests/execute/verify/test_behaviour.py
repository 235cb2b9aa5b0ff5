"""Servers that do not show their prompt, so that only replies and counts can tell."""

import itertools

import pytest

from tests.scripted.knobs import EVERY_FIELD, KNOBS, KnobServer, finding, probed, verified, without
from whybench.errors import Untrusted
from whybench.execute.verify import probe_client, refuse_ignored


@pytest.mark.parametrize("name", KNOBS)
def test_a_knob_is_applied_where_it_is_read_and_ignored_where_it_is_only_echoed(toy, name):
    reasons = name.startswith(("reasoning", "thinking"))
    assert probed(toy(reasons=reasons), name, KNOBS[name]).verdict == "applied"
    echoing = toy(reasons=reasons, reads=without(name), echoes=True)
    assert probed(echoing, name, KNOBS[name]).verdict == "ignored"


@pytest.mark.parametrize("name", ["temperature", "top_k", "sampler_seed", "reasoning_effort"])
def test_replies_that_vary_by_themselves_prove_nothing(toy, name):
    found = probed(toy(noise=1, reads=without(name)), name, KNOBS[name])
    assert found.verdict == "unverified"
    assert "vary by themselves" in found.summary


def test_a_cache_that_changes_every_repeated_prompt_is_not_taken_for_the_knob(toy):
    class Caching(KnobServer):
        def tokens(self, body, count):
            again = [note["prompt"] for note in self.asked].count(self.asked[-1]["prompt"]) > 1
            return [" cached"] * again + super().tokens(body, count - again)

    server = toy(Caching, reads=without("temperature"))
    assert probed(server, "temperature", 1).verdict == "unverified"


def test_the_length_of_the_reasoning_shows_an_effort_through_the_noise(toy):
    found = probed(toy(noise=1, reasons=True), "reasoning_effort", "high")
    assert (found.verdict, found.evidence["method"]) == ("applied", "reply length")


def test_a_knob_that_works_costs_twelve_short_replies(toy):
    server = toy()
    probed(server, "temperature", 0.7)
    probes = [note["body"] for note in server.asked if note["prompt"] in probe_client.PROMPTS]
    assert [body["max_tokens"] for body in probes] == [8] * 12


def test_a_knob_that_the_time_cannot_settle_is_unverified(toy, monkeypatch):
    clock = itertools.count(step=100)
    monkeypatch.setattr(probe_client, "monotonic", lambda: next(clock))
    found = probed(toy(), "temperature", 1)
    assert found.verdict == "unverified"
    assert "5 min" in found.summary


def test_a_failed_probe_is_not_an_ignored_knob(serve):
    server = serve(replies={probe_client.PROMPTS[0]: {"status": 500, "message": "out of memory"}})
    found = probed(server, "temperature", 1)
    assert found.verdict == "unverified"
    assert "out of memory" in found.summary


def test_a_cutoff_is_not_blamed_for_a_server_that_never_samples(toy):
    assert probed(toy(reads=without("temperature")), "top_k", 40).verdict == "unverified"


def test_a_budget_is_not_blamed_for_a_model_that_never_reasons(toy):
    assert probed(toy(), "reasoning_budget", 100).verdict == "unverified"


def test_a_sampler_that_greedy_decoding_makes_idle_is_said_to_be(toy):
    assert "At temperature 0" in probed(toy(), "top_k", 40).summary
    assert "At temperature 0" not in probed(toy(), "top_k", 40, temperature=1).summary


@pytest.mark.parametrize(
    ("name", "field", "dropped"),
    [
        ("repeat_penalty", "repetition_penalty", "repeat_penalty"),
        ("reasoning_effort", "reasoning_effort", "chat_template_kwargs.reasoning_effort"),
        ("reasoning_budget", "thinking_token_budget", "thinking_budget_tokens"),
    ],
)
def test_the_spelling_that_works_is_kept_and_the_others_are_named(
    toy, listener, name, field, dropped
):
    server = toy(reads=[*without(name), field], reasons=name != "repeat_penalty")
    (arm,) = verified(server, {name: KNOBS[name]}, progress=listener)
    assert arm.spelling[name] == (field,)
    assert dropped in finding(arm, name).evidence["dropped"]
    (message,) = listener.heard
    assert f"reads {field}, and ignores" in message


def test_the_spelling_is_found_although_some_differences_do_not_come_back(toy):
    class Forgetful(KnobServer):
        def tokens(self, body, count):
            prompt = body["messages"][-1]["content"]
            again = [note["prompt"] for note in self.asked].count(prompt) > 3
            if again and prompt not in probe_client.PROMPTS:
                body = body | {"repetition_penalty": 1}
            return super().tokens(body, count)

    server = toy(Forgetful, reads=[*without("repeat_penalty"), "repetition_penalty"])
    assert probed(server, "repeat_penalty", 1.2).evidence["dropped"] == ["repeat_penalty"]


def test_two_spellings_that_both_work_are_both_kept(toy):
    (arm,) = verified(toy(reads=[*EVERY_FIELD, "repetition_penalty"]), {"repeat_penalty": 1.2})
    assert arm.spelling["repeat_penalty"] == ("repeat_penalty", "repetition_penalty")


def test_an_opaque_value_that_changes_nothing_is_unverified_rather_than_ignored(toy):
    (arm,) = verified(toy(), {"extra_body": {"num_ctx": 8192}})
    assert finding(arm, "extra_body.num_ctx").verdict == "unverified"
    (arm,) = verified(toy(), {"extra_body": {"temperature": 1}})
    assert finding(arm, "extra_body.temperature").verdict == "applied"


@pytest.mark.parametrize(
    ("wanted", "usage", "verdict"),
    [
        (True, {"prompt_tokens_details": {"cached_tokens": 9}}, "applied"),
        (False, {"prompt_tokens_details": {"cached_tokens": 9}}, "ignored"),
        (False, {"prompt_tokens_details": {"cached_tokens": 0}}, "applied"),
        (False, {}, "unverified"),
    ],
)
def test_the_prompt_cache_is_judged_by_the_cached_tokens(serve, wanted, usage, verdict):
    server = serve(replies={"": {"content": ["ok"], "usage": usage}})
    assert probed(server, "prompt_cache", wanted).verdict == verdict


def test_greedy_sampling_is_ignored_where_the_temperature_is(toy):
    assert probed(toy(), "sampling", "greedy").verdict == "applied"
    assert probed(toy(reads=without("temperature")), "sampling", "greedy").verdict == "ignored"


def test_one_probe_serves_every_value_of_a_sampler(toy):
    server = toy()
    arms = verified(server, {"temperature": 0.2}, {"temperature": 0.3})
    assert [finding(arm, "temperature").verdict for arm in arms] == ["applied"] * 2
    assert sum(note["prompt"] in probe_client.PROMPTS for note in server.asked) == 12


def test_one_contrast_serves_both_of_its_levels(toy):
    alone, both = toy(), toy()
    verified(alone, {"reasoning_effort": "low"})
    arms = verified(both, {"reasoning_effort": "low"}, {"reasoning_effort": "high"})
    assert [finding(arm, "reasoning_effort").verdict for arm in arms] == ["applied"] * 2
    assert len(both.asked) == len(alone.asked) + 1  # the second arm's survey


def test_without_probes_every_knob_is_unverified_and_nothing_is_asked(toy):
    server = toy(reads=[])
    (arm,) = verified(server, {"temperature": 1, "top_k": 5}, probe=False)
    assert [knob.verdict for knob in arm.knobs] == ["unverified"] * 2
    assert len(server.asked) == 1  # the survey's
    refuse_ignored([arm])


def test_an_ignored_knob_is_refused_with_its_evidence_and_the_way_round(toy):
    arms = verified(toy(reads=without("temperature")), {"temperature": 1})
    with pytest.raises(Untrusted, match=r"(?s)temperature=1 is ignored: .*--allow-ignored"):
        refuse_ignored(arms)
