from tests.exchange.helpers import imported, write
from whybench.analysis.speed.study import speed_of


def study_of(tmp_path, rows):
    saved = imported(tmp_path, write(tmp_path / "a.jsonl", rows))
    return speed_of(saved.record, saved.trials())


def test_llama_bench_prompt_tests_have_their_speeds_at_any_depth(tmp_path):
    rows = [
        {"n_prompt": 512, "n_gen": 0, "n_depth": depth, "avg_ts": rate}
        for depth, rate in ((0, 900), (1024, 700))
    ]
    assert [row.prompt_tokens_per_s for row in study_of(tmp_path, rows).speeds] == [900, 700]


def test_a_table_of_scores_has_no_speeds_to_call_confounded(tmp_path):
    rows = [{"model": "m", "engine": engine, "item": "a", "score": 1} for engine in ("x", "y")]
    rows.append({"model": "n", "engine": "z", "item": "a", "score": 1})
    assert study_of(tmp_path, rows) is None
