from dataclasses import replace

from tests.analysis.explain.sides import ARM, arm_with, exam, explain, side, wrong
from whybench.records.round import Build
from whybench.reports.terminal.explain import explain_text

TESTS = exam("x", "y")
TURN = "<user>\nHi<end>\n<model>\n"
SERVED = arm_with().but(
    engine=Build(engine="server", origin="server"), weights=None, template_sha256=None
)


def rendering(name, sample, tokens, arm=None, *, hashed=True, **record):
    arm = (arm or arm_with()).but(sample_prompts={"question": sample} if sample else {})
    made = side(name, TESTS, wrong("x" * (name == "b")), arm=arm, **record)
    seen = {"prompt_sha256": sample if hashed else None, "prompt_tokens": tokens}
    return replace(made, trials=[trial.but(**seen) for trial in made.trials])


def on_ollama(digest="1", **reported):
    told = {"digest": digest, "size_bytes": len(digest), "api": "native", **reported}
    build = Build(engine="Ollama", origin="server", version="1", reported=told)
    weights = ARM.weights.but(name="mine:latest", revision=None, source_sha256=None)
    arm = arm_with()
    requested = arm.requested.but(url="localhost:1", model="mine")
    return arm.but(requested=requested, model="mine:latest", weights=weights, engine=build)


def test_a_missing_passage_is_shown_with_the_counts_and_no_text_of_a_private_suite():
    old = rendering("a", "<system>\nBe kind.<end>\n" + TURN, 40, private=True)
    explanation = explain(old, rendering("b", TURN, 19, private=True))

    text = explain_text(explanation)
    assert (
        "Prompts differ in 2 of 2 shared tests. The prompt of x is 40 tokens in A and 19 in B."
        in text
    )
    assert 'A: "<system>\\nBe kind.<end>\\n"\n    B: nothing here' in text
    assert "x?" not in text + explanation.model_dump_json()


def test_a_long_line_is_cut_to_where_it_differs():
    old, new = (f"{'rule ' * 99}Today is {day}. {'rule ' * 99}" for day in ("Monday", "Friday"))
    (passage,) = explain(rendering("a", old, 9), rendering("b", new, 9)).prompts.passages

    assert passage.a == "… rule rule Today is Monday. rule rule rule …"
    assert passage.b == passage.a.replace("Mon", "Fri")


def test_a_server_that_shows_no_prompt_is_compared_by_its_counts():
    explanation = explain(rendering("a", None, 40, SERVED), rendering("b", None, 19, SERVED))

    assert (explanation.prompts.tokens, explanation.prompts.passages) == ((40, 19), ())
    assert explanation.changed == ("template",)
    assert not explain(rendering("a", None, 40, SERVED), rendering("b", None, 40, SERVED)).prompts


def test_a_template_that_the_prompts_show_is_not_also_called_unknown():
    old = rendering("a", TURN, 9, SERVED)
    changed = explain(old, rendering("b", TURN + "\n", 10, SERVED))

    assert changed.findings[0].summary.startswith(
        "Confounded: the chat template (9 tokens in x → 10"
    )
    assert "does not report the quant or the engine" in changed.findings[0].summary
    assert "template" not in changed.unknown + explain(old, rendering("b", TURN, 9, SERVED)).unknown


def test_one_file_on_ollama_and_on_our_engine_differs_in_the_engine_alone():
    assert explain(rendering("a", TURN, 9), rendering("b", TURN, 9, on_ollama())).changed == (
        "engine",
    )


def test_another_modelfile_for_one_file_is_no_other_model():
    old = rendering("a", TURN, 9, on_ollama())
    options = explain(old, rendering("b", TURN, 9, on_ollama("22")))
    template = explain(old, rendering("b", "<system>" + TURN, 10, on_ollama("22")))

    assert [(c.factor, c.b) for c in options.changes] == [("engine", "Modelfile 22")]
    assert template.changed == ("template",)
