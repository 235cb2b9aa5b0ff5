"""The values that whybench sends unasked, on servers that keep samplers of their own."""

import shlex

import pytest

from tests import real, tiny
from tests.scripted.knobs import KnobServer, finding, verified, without
from whybench.execute.verify import refuse_ignored
from whybench.records.settings import GREEDY


class Weighing(KnobServer):
    """Gives each token's probability too, from before the samplers unless `weighs_late` is set."""

    def respond(self, body):
        action = super().respond(body)
        if not body.get("logprobs"):
            return action
        script, self.script = self.script, self.script | {"reads": [], "habit": {}}
        likeliest = self.tokens(body, len(action["content"]))
        self.script = script
        steps = [
            {"token": token, "logprob": -1 if token == best or script.get("weighs_late") else -2}
            | {"top_logprobs": [{"token": "the likeliest", "logprob": -1}]}
            for token, best in zip(action["content"], likeliest, strict=True)
        ]
        return {"json": {"choices": [{"logprobs": {"content": steps}}]}}


def verdicts(server, **settings):
    (arm,) = verified(server, settings, defaults=True)
    refuse_ignored([arm])
    return {knob.subject: knob.verdict for knob in arm.knobs if knob.is_of_a_default}


@pytest.mark.parametrize("kind", [KnobServer, Weighing])
def test_they_are_applied_where_the_server_reads_them_and_cost_few_tokens(toy, kind):
    server = toy(kind, habit={"repeat_penalty": 1.1, "temperature": 0.8})

    assert verdicts(server) == dict.fromkeys(GREEDY, "applied") | {"prompt_cache": "unverified"}
    assert sum(note["body"]["max_tokens"] for note in server.asked[1:]) < 600


def test_a_penalty_that_the_server_keeps_is_named_and_the_round_may_run(toy, listener):
    server = toy(Weighing, reads=without("repeat_penalty"), habit={"repeat_penalty": 1.1})
    (arm,) = verified(server, {}, defaults=True, progress=listener)

    refuse_ignored([arm])
    assert arm.ignored == ("repeat_penalty",)
    assert finding(arm, "repeat_penalty").evidence["not_likeliest"] > 0
    (warning,) = listener.heard
    assert "applies a penalty of its own, which changes greedy replies" in warning


def test_a_sampler_that_no_field_of_ours_turns_off_is_named_too(toy):
    class Dry(Weighing):
        def tokens(self, body, count):
            own = self.script["reads"] and not body["presence_penalty"]
            said = super().tokens(body, count)
            return [*said[:20], *[" dry"] * len(said[20:])] if own else said

    found = verdicts(toy(Dry))
    assert [name for name in found if found[name] == "ignored"] == ["sampling"]


def test_a_server_that_samples_at_temperature_0_is_not_blamed_for_a_penalty(toy):
    found = verdicts(toy(Weighing, reads=without("temperature"), habit={"temperature": 1}))
    assert [name for name in found if found[name] != "unverified"] == ["temperature"]
    assert found["temperature"] == "ignored"


@pytest.mark.parametrize(
    ("kind", "script", "verdict"),
    [
        (Weighing, {}, "applied"),
        (Weighing, {"weighs_late": True}, "unverified"),
        (Weighing, {"weighs_late": True, "habit": {"repeat_penalty": 1.1}}, "unverified"),
        (KnobServer, {"habit": {"repeat_penalty": 1.1}}, "unverified"),
    ],
)
def test_a_dropped_penalty_is_cleared_only_by_probabilities_that_would_show_one(
    toy, kind, script, verdict
):
    server = toy(kind, reads=without("repeat_penalty"), **script)
    assert verdicts(server)["repeat_penalty"] == verdict


def test_replies_that_vary_by_themselves_prove_nothing(toy):
    assert set(verdicts(toy(noise=1)).values()) == {"unverified"}


def test_on_a_noisy_server_a_hidden_sampler_is_named_but_no_setting_is_blamed(toy):
    found = verdicts(toy(Weighing, noise=1))
    assert [name for name in found if found[name] != "unverified"] == ["sampling"]


def test_a_dropped_cutoff_matters_only_where_the_round_samples(toy):
    assert verdicts(toy(reads=without("top_k")))["top_k"] == "applied"
    found = verdicts(toy(reads=without("top_k")), temperature=0.7)
    assert (found["top_k"], found["top_p"]) == ("unverified", "applied")
    assert "temperature" not in found


def test_a_cache_that_cannot_be_turned_off_is_told_of_but_marks_no_arm(serve):
    usage = {"prompt_tokens_details": {"cached_tokens": 9}}
    (arm,) = verified(serve(replies={"": {"content": ["ok"], "usage": usage}}), {}, defaults=True)

    assert (
        "9 tokens of a repeated prompt came from the cache" in finding(arm, "prompt_cache").summary
    )
    assert arm.ignored == ()


def test_without_probes_they_are_unverified_in_one_sentence(toy):
    (arm,) = verified(toy(), {}, defaults=True, probe=False)
    assert {knob.subject for knob in arm.knobs} == {*GREEDY, "prompt_cache"}
    (summary,) = {knob.summary for knob in arm.knobs}
    assert summary.endswith("are unverified: the probes were skipped.")


@pytest.mark.real
@pytest.mark.parametrize(
    ("flags", "ignored"), [([], []), (["--dry-multiplier", "3"], ["sampling"])]
)
def test_a_sampler_that_a_real_llama_server_was_started_with_is_named(lab, flags, ignored):
    program = real.engine("llama.cpp", "9222").executable
    model = real.model("gguf", source=tiny.reasoner()).path
    command = shlex.join(map(str, [program, "-m", model, "-t", 1, "-c", 1024, *flags]))

    found = lab.json("verify", "--launch", f"{command} --port {{port}}", expect=3 * len(ignored))

    assert [f["subject"] for f in found["defaults"] if f["verdict"] != "applied"] == ignored
