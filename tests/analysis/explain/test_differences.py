from dataclasses import replace

import pytest

from tests.analysis.builders import FIXTURE
from tests.analysis.explain.sides import ARM, arm_with, exam, explain, side, wrong
from tests.scripted.changing import NEW_BUILD, NEW_WEIGHTS, verdicts
from whybench.records.round import Build
from whybench.records.settings import Settings
from whybench.reports.terminal.explain import explain_text

TESTS = exam("x", "y")
PLAIN = arm_with()


def between(old, new, tests=TESTS, **record):
    return explain(side("a", TESTS, arm=old), side("b", tests, wrong("x"), arm=new, **record))


def consequences(explanation):
    return {c.factor: [each.name for each in c.consequences] for c in explanation.changes}


@pytest.mark.parametrize(
    "same",
    [
        arm_with(top_p=1, temperature=0, sampling="greedy", speculative="none", max_tokens=512),
        PLAIN.but(model="renamed.gguf", engine=ARM.engine.but(path="/elsewhere")),
        PLAIN.but(sent=PLAIN.sent.but(context=4096)),
    ],
)
def test_names_paths_and_defaults_are_no_factors(same):
    explanation = between(PLAIN, same)

    assert explanation.changed == ()
    assert explanation.findings[0].summary.startswith("Nothing that whybench records has changed")


def test_what_follows_from_a_factor_is_listed_under_it():
    old = PLAIN.but(effective={"penalty_window": 64, "flash_attention": False, "context": 256})
    new = PLAIN.but(
        engine=NEW_BUILD,
        weights=NEW_WEIGHTS,
        effective={"penalty_window": 32, "flash_attention": True, "context": 512},
    )

    assert consequences(between(old, new, [*TESTS, *exam("z")])) == {
        "engine": ["flash_attention", "penalty_window"],
        "quant": ["weights"],
        "suite": ["context"],
    }


def test_another_model_in_the_same_quant_is_one_factor():
    weights = ARM.weights.but(sha256="1", source_sha256="2", bits_per_weight=8.6)
    explanation = between(PLAIN, PLAIN.but(weights=weights, template_sha256="3"))

    assert consequences(explanation) == {"model": ["weights", "template"]}
    assert verdicts(explanation)["model"] == "found"


def test_two_downloaded_quants_of_one_model_differ_in_the_quant_alone():
    old, new = (
        PLAIN.but(model=f"Tiny-{w.quant}.gguf", weights=w.but(source_sha256=None))
        for w in (ARM.weights, NEW_WEIGHTS)
    )
    assert between(old, new).changed == ("quant",)


def test_a_prompt_that_is_rendered_differently_by_itself_is_the_template():
    a, b = (
        replace(made, trials=[trial.but(prompt_sha256=made.label) for trial in made.trials])
        for made in (side("monday", TESTS), side("friday", TESTS, wrong("x")))
    )

    assert verdicts(explain(a, b))["template"] == "found"


def test_a_new_whybench_is_a_candidate_only_if_its_requests_differ():
    a, b = side("a", TESTS), side("b", TESTS, wrong("x"), whybench="9.0")
    assert explain(a, b).changed == ("runner",)
    assert "runner" not in verdicts(explain(a, b))

    b = replace(b, trials=[trial.but(request_sha256="other") for trial in b.trials])
    assert verdicts(explain(a, b))["runner"] == "found"


def test_other_orders_are_a_factor_unless_an_order_effect_is_ruled_out():
    b = side("b", TESTS, wrong("x"), orders=("reversed",))

    assert explain(side("a", TESTS), b).changed == ("order",)
    assert explain(side("a", TESTS, orders=("fixed", "reversed")), b).changed == ()


def test_another_host_is_confounded_with_the_reason_why_no_run_can_tell():
    host = FIXTURE.record.host.but(cpu="Apple M3 Ultra")
    explanation = between(PLAIN, arm_with(top_k=5), host=host)

    assert verdicts(explanation)["host"] == "confounded"
    assert "a follow-up runs on one host" in explanation.findings[0].summary


def test_an_imported_round_leaves_factors_unknown_and_no_cause_proved():
    build = Build(engine="unknown", origin="imported")
    foreign = PLAIN.but(
        engine=build, weights=None, template_sha256=None, sent=Settings(temperature=0)
    )

    explanation = between(PLAIN, foreign, kind="imported", host=None)

    assert explanation.changed == ("runner",)
    assert {"engine", "quant", "host", "settings.top_k"} <= set(explanation.unknown)
    assert "found" not in verdicts(explanation).values()
    assert (explanation.delta.behaviour, explanation.experiment) == (-50, None)


def test_single_greedy_passes_on_a_server_are_not_put_down_to_noise():
    served = PLAIN.but(engine=Build(engine="unknown", origin="server"), weights=None)
    a = side("a", TESTS, arm=served, repeats=1)

    found = verdicts(explain(a, side("b", TESTS, wrong("x"), arm=served, repeats=1)))

    assert (found["noise"], found["quant"]) == ("undecided", "confounded")


def served(url=None, launch=None, reported=None, **settings):
    arm = arm_with(**settings)
    build = Build(engine="server", origin="server", reported=reported or {})
    requested = arm.requested.but(url=url, launch=launch)
    return arm.but(requested=requested, engine=build, weights=None, template_sha256=None)


@pytest.mark.parametrize(
    ("old", "new", "verdict"),
    [
        ({"url": "http://localhost:1"}, {"url": "http://127.0.0.1:2"}, "found"),
        ({"launch": "a.py {port} a.log"}, {"launch": "b.py {port} b.log"}, "found"),
        ({"url": "one.test:1"}, {"url": "two.test:1"}, "confounded"),
        ({"url": "http://localhost:1"}, {"launch": "a.py {port}"}, "confounded"),
        ({"launch": "a.py {port}"}, {"launch": "a.py {port} --fast"}, "confounded"),
    ],
)
def test_one_setting_is_the_cause_on_servers_that_look_alike(old, new, verdict):
    explanation = between(served(**old), served(**new, top_k=5))

    assert verdicts(explanation)["settings.top_k"] == verdict
    assert ("so this assumes" in explain_text(explanation)) == (verdict == "found")
    assert explanation.experiment


def test_another_port_alone_is_no_factor_and_no_cause():
    explanation = between(served("http://localhost:1"), served("http://localhost:2"))

    assert explanation.changed == ()
    assert "found" not in verdicts(explanation).values()


def test_a_model_and_a_quant_that_both_sides_name_are_known():
    arm = served("http://localhost:1", reported={"quant": "Q4_0"})

    assert between(arm, arm).unknown[:2] == ("engine", "template")


def test_greedy_logs_whose_replies_differ_are_not_called_noise():
    arm = served().but(engine=Build(engine="unknown", origin="imported"))
    a, b = (side(n, TESTS, wrong(n), arm=arm, repeats=1, host=None) for n in ("w", "x"))

    text = explain_text(explain(a, b))

    assert "replies differ in 1 of 2 tests, although decoding is greedy" in text
    assert "log does not record the host, the quant, the engine or the chat template" in text
    assert "than noise" not in text
