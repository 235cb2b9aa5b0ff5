import json

import pytest

from tests.exchange.helpers import Heard, imported, scores, write
from whybench.errors import BadInput

DATE = "2026-01-02T03-04-05.678"


def sample(doc, filter="none", reply="It is 4.", **more):
    chat = [("user", "1+1?"), ("assistant", "2"), ("user", f"Question {doc}?")]
    prompt = json.dumps([{"role": role, "content": text} for role, text in chat])
    arguments = {"gen_args_0": {"arg_0": [prompt], "arg_1": {}}}
    row = {"doc_id": doc, "target": "4", "arguments": arguments, "resps": [[reply]]}
    return row | {"filter": filter, "filtered_resps": ["4"], "metrics": ["em"]} | more


def run(folder, results, samples=(), **more):
    for task in samples:
        write(folder / f"samples_{task}_{DATE}.jsonl", samples[task])
    return write(folder / f"results_{DATE}.json", {"results": results, "configs": {}, **more})


def test_each_filter_is_an_arm_over_the_same_tests(tmp_path):
    strict = [sample(doc, "strict", em=0, filtered_resps=["[invalid]"]) for doc in range(2)]
    loose = [sample(doc, "loose", em=doc) for doc in range(2)]
    path = run(tmp_path, {"gsm": {"em,strict": 0, "em,loose": 0.5}}, {"gsm": strict + loose})
    saved = imported(tmp_path / "results", path)
    assert scores(saved) == {"em,strict": 0, "em,loose": 50}
    assert [test.input for _, test in saved.record.tests()] == ["Question 0?", "Question 1?"]
    assert [trial.outcome for trial in saved.trials()] == ["unparsed"] * 2 + ["scored"] * 2


def test_results_without_samples_weigh_each_task_by_its_size_and_skip_groups(tmp_path):
    results = {
        "all": {"acc,none": 0.4},
        "a": {"acc,none": 1.0, "acc_stderr,none": "N/A", "perplexity,none": 12.5},
        "b": {"acc,none": 0.2},
    }
    sizes = {"n-samples": {"a": {"effective": 10}, "b": {"effective": 30}}}
    path, heard = run(tmp_path, results, group_subtasks={"all": ["a", "b"]}, **sizes), Heard()
    assert scores(imported(tmp_path / "results", path, progress=heard)) == {"default": 40}
    assert "only the total is imported" in heard.text
    assert "Left out a's perplexity" in heard.text


def test_a_likelihood_task_keeps_its_options_and_has_no_reply(tmp_path):
    arguments = {f"gen_args_{at}": {"arg_0": "Red?", "arg_1": f" {w}"} for at, w in enumerate("VM")}
    row = sample(0, arguments=arguments, resps=[[["-2.5", "False"]]] * 2, target="1", em=1)
    saved = imported(tmp_path / "results", run(tmp_path, {"arc": {}}, {"arc": [row]}))
    ((_, test),) = saved.record.tests()
    assert (test.choices, test.target, saved.trials()[0].reply) == (("V", "M"), "B", "")


def test_samples_that_do_not_give_the_stated_score_are_told_of(tmp_path):
    path, heard = run(tmp_path, {"t": {"em,none": 0.5}}, {"t": [sample(0, em=1)]}), Heard()
    imported(tmp_path / "results", path, progress=heard)
    assert "gives 0.5 for t's em,none, but the mean of its samples is 1" in heard.text


def test_keys_addresses_and_folders_in_the_arguments_are_not_kept(tmp_path):
    typed = "pretrained=/home/someone/m7,api_key=abcdefgh1234,base_url=http://box:80,dtype=half"
    path = run(tmp_path, {"t": {"em,none": 0.5}}, config={"model_args": typed})
    record = imported(tmp_path / "results", path).record
    kept = record.arms[0].engine.model_dump_json()
    assert record.arms[0].model == "m7"
    assert [word in kept for word in ("half", "someone", "abcdefgh", "box")] == [1, 0, 0, 0]


def test_a_damaged_sample_is_refused_with_its_line(tmp_path):
    path = run(tmp_path, {"t": {}}, {"t": [sample(0, em=1), sample(1, arguments=5)]})
    with pytest.raises(BadInput, match="line 2 is not in its tool's format"):
        imported(tmp_path / "results", path)
