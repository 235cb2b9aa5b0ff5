"""The prompts were compared with a real lm-eval's by benchmarks/lm_eval_agreement.py."""

import json

import pytest

from tests.suites import made_up
from whybench.chat.lm_eval import requests_for
from whybench.progress import Progress
from whybench.records.settings import Protocol, Settings
from whybench.scoring.grader import Grader, check_test
from whybench.scoring.sandbox_opening import open_sandbox
from whybench.suites.contents import only_tests
from whybench.suites.load import load_suite

LM_EVAL = Protocol(harness="lm-eval")
HARNESS = ["--set", "protocol.harness=lm-eval", "--order", "fixed", "--no-verify"]


@pytest.fixture
def suite_of(tmp_path):
    def suite_of(make):
        for name, numbers in (("tests", range(11, 14)), ("examples", range(100, 200))):
            (tmp_path / f"{name}.jsonl").write_text("\n".join(json.dumps(make(n)) for n in numbers))
        examples = "examples: examples.jsonl" * (make is made_up.gsm8k)
        (tmp_path / "s.yaml").write_text(f"data: tests.jsonl\n{examples}")
        return load_suite(tmp_path / "s.yaml", check=check_test)

    return suite_of


@pytest.mark.parametrize(
    ("make", "text", "continuation"),
    [
        (made_up.arc, "Question: Q11?\nAnswer:", " x"),
        (made_up.hellaswag, "Home: How to 11. Sit. Then he", " x"),
        (made_up.winogrande, "Of 11, the x", " fell."),
        (
            made_up.mmlu,
            "The following are multiple choice questions (with answers) about anatomy.\n\n"
            "Q11?\nA. w\nB. x\nC. y\nD. z\nAnswer:",
            " B",
        ),
    ],
)
def test_each_option_is_a_continuation(suite_of, make, text, continuation):
    suite = suite_of(make)
    assert requests_for(suite, suite.tests[0], LM_EVAL)[1] == (text, continuation)


def test_gsm8ks_examples_follow_from_a_tests_row_even_in_a_sample(suite_of):
    suite, two = suite_of(made_up.gsm8k), LM_EVAL.but(few_shot=2)
    [(text, _)] = requests_for(suite, suite.tests[0], two)
    assert text == (
        "Question: What is 199 and 1000?\nAnswer: Add them.\n#### 1,199\n\n"
        "Question: What is 156 and 1000?\nAnswer: Add them.\n#### 1,156\n\n"
        "Question: What is 11 and 1000?\nAnswer:"
    )
    last = suite.tests[2]
    assert requests_for(only_tests(suite, [last]), last, two) == requests_for(suite, last, two)
    assert "199" not in requests_for(suite, last, two)[0][0]


def test_an_option_is_weighed_whole_or_by_its_characters_as_its_task_says(suite_of):
    logprobs, grader = [[-2.0], [-1.5, -1.5], [-9.0]], Grader(Settings(), LM_EVAL)
    arc = suite_of(made_up.arc).tests[0].but(choices=("w", "long", "y"))
    assert grader.mark_likeliest(arc, logprobs).answer == "B"
    truthful = suite_of(made_up.truthfulqa).tests[0].but(choices=("w", "long"))
    assert grader.mark_likeliest(truthful, logprobs).answer == "A"
    assert grader.mark_likeliest(truthful, [[-2.0], [-3.0], [-1.0]]).score == 0  # the empty one


@pytest.mark.parametrize(
    ("make", "extraction", "reply", "score"),
    [
        (made_up.gsm8k, "lenient", "It is $1,011.\nQuestion: 5", 1),
        (made_up.gsm8k, "lenient", "It is 1011, for all 3.", 0),
        (made_up.gsm8k, "strict", "It is 1011.", 0),
        (made_up.gsm8k, "strict", "#### 1,011\n#### 3", 1),
        (made_up.mmlu_pro, "lenient", "The answer is (B). No, the answer is (C).", 1),
        (made_up.mmlu_pro, "lenient", "Answer: B", 0),
        (made_up.aime_2024, "lenient", r"So $n = \boxed{25}$.", 1),
        (made_up.aime_2024, "lenient", "It is 25.", 0),
        (made_up.ifeval, "lenient", "Two words", 1),
        (made_up.humaneval, "lenient", "    return x / 2\nprint(oops", 1),
        (made_up.mbpp, "lenient", "def half(x): return x / 2\n[DONE] So", 1),
        (made_up.mbpp, "lenient", "```python\ndef half(x): return x / 2\n```", 0),
    ],
)
def test_a_reply_is_read_by_lm_evals_filter(suite_of, make, extraction, reply, score):
    test = suite_of(make).tests[0]
    sandbox = open_sandbox(Progress(), unconfined=True)  # for code of our own
    grader = Grader(Settings(), LM_EVAL.but(extraction=extraction), sandbox=sandbox)
    assert grader.mark(test, reply, (), finished=False).score == score


def test_a_round_sends_plain_text_and_explain_names_the_harness(lab):
    lab.write("sums.jsonl", "\n".join(json.dumps(made_up.gsm8k(1) | {"id": n}) for n in range(8)))
    replies = {"Question: ": {"content": ["1001, of 3."]}, "What is 1 ": {"content": ["1001."]}}
    flags = [
        "round",
        *lab.launch(completes=True, replies=replies),
        "--suite",
        "sums.jsonl",
        "--no-report",
    ]
    lab.run(*flags, *HARNESS[2:], "--name", "ours")
    theirs = lab.run(*flags, *HARNESS, "--name", "theirs")
    assert "add --set protocol.few_shot=5" in theirs.stderr
    sent = lab.asked()[-1]["body"]
    assert (sent["prompt"], sent["max_tokens"]) == ("Question: What is 1 and 1000?\nAnswer:", 256)
    assert "Question:" in sent["stop"]
    assert lab.json("explain", "ours", "theirs")["changed"] == ["protocol.harness"]

    logged = {"arguments": [[sent["prompt"], {}]], "resps": [["7"]], "metrics": ["em"], "em": 0}
    lab.write("log.jsonl", "\n".join(json.dumps(logged | {"doc_id": n}) for n in range(8)))
    lab.run("import", "log.jsonl", "--name", "logged")
    assert lab.json("explain", "logged", "ours")["delta"]["behaviour"] == 100  # so they are paired


def test_a_suite_that_lm_eval_lacks_is_refused(lab):
    refusal = lab.run("round", "--suite", "four.jsonl", *HARNESS, "--dry-run", expect=2)
    assert "cannot ask 'a' of four" in refusal.stderr
