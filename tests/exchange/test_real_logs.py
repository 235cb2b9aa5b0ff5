"""Files that the other tools really wrote."""

from collections import Counter
from statistics import fmean

import pytest

import whybench
from tests.exchange.helpers import DATA, Heard, imported, needs_data, scores
from whybench.analysis.core.factors import factors_of
from whybench.exchange.importers.detect import read_files
from whybench.progress import Progress
from whybench.reports.terminal.round import bench_text

pytestmark = needs_data
LOGS = DATA / "logs"


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        ("lm-eval/Q8_0", [57.5]),
        ("lm-eval/Q4_0/results_*", [60]),
        ("lm-eval/Q4_0/samples_*", [60]),
        ("inspect/data_arc_qwen.json", [33.33]),
        ("inspect/log_formats.json", [0]),
        ("inspect/log_formats.eval", [0]),
        ("inspect/three-scorers-zstd.eval", [0, 0, 100]),
        ("every-eval-ever/*.json", [52.29]),
    ],
)
def test_a_log_imports_with_the_score_that_its_tool_gave(tmp_path, pattern, expected):
    heard = Heard()
    saved = imported(tmp_path, *LOGS.glob(pattern), progress=heard)
    assert list(scores(saved).values()) == expected
    assert (saved.record.kind, saved.record.host, heard.text) == ("imported", None, "")


def test_what_lm_eval_did_not_record_stays_unknown(tmp_path):
    saved = imported(tmp_path, LOGS / "lm-eval/Q8_0")
    factors = factors_of(saved.record, saved.record.arms[0])
    assert {name for name in factors if factors[name] is None} == {
        *("quant", "engine", "template", "host")
    }
    assert (factors["model"], factors["settings.max_tokens"]) == ("smol", "16")
    trial, test = saved.trials()[0], saved.record.suites[0].tests[0]
    assert (test.id, test.input, test.target) == ("Q-01", "What is the capital of France?", "Paris")
    assert (trial.position, trial.total_s, trial.completion_tokens, trial.stop_reason) == (
        None,
    ) * 4
    assert "18210" not in saved.record.model_dump_json()


def test_explain_says_what_differs_in_two_lm_eval_runs_and_what_their_logs_cannot_tell(tmp_path):
    for quant in ("Q8_0", "Q4_0"):
        imported(tmp_path, LOGS / "lm-eval" / quant)
    told = whybench.explain("Q8_0", "Q4_0", results=tmp_path).to_dict()
    assert (told["delta"]["total"], told["delta"]["behaviour"], told["changed"]) == (2.5, 2.5, [])
    assert Counter(mover["points"] for mover in told["movers"]) == {2.5: 8, -2.5: 7}
    assert {"quant", "engine", "host"} <= {*told["unknown"]}
    verdicts = {f["verdict"] for f in told["findings"] if f["subject"] != "noise"}
    assert not verdicts & {"found", "ruled-out"}


@pytest.mark.parametrize(
    ("name", "prompt", "decode", "quant"),
    [
        ("gpt-oss-20b.default-hip.jsonl", "1,472.01", 49.92, "F16"),
        ("gpt-oss-20b.lhl-tune-tile.jsonl", "1,495.97", 49.90, "F16"),
        ("readme-example.csv", "7,285.68", 119.92, "Q4_K_M"),
        ("readme-example.json", "7,100.00", 118.88, "Q4_K_M"),
    ],
)
def test_llama_bench_gives_its_own_speeds_and_no_score(tmp_path, name, prompt, decode, quant):
    saved = imported(tmp_path, LOGS / "llama-bench" / name)
    rates = [trial.decode_tokens_per_s for trial in saved.trials() if trial.test == "tg128"]
    assert fmean(rates) == pytest.approx(decode, abs=0.01)
    assert prompt in bench_text(saved.trials()).splitlines()[1]
    assert scores(saved) == {"default": None}
    told = saved.record.arms[0].engine.reported
    assert told["quant"] == quant
    assert "not comparable" in told["speeds"]


def test_two_graders_of_the_same_items_become_the_configurations_of_a_grid():
    (draft,) = read_files([DATA / f"grids/humaneval{plus}.jsonl" for plus in ("", "+")], Progress())
    cells = {}
    for trial in draft.trials:
        arm = draft.arms[trial.arm]
        cells.setdefault((arm.model, trial.test), {})[arm.engine.reported["configuration"]] = (
            trial.score
        )
    moves = Counter(cell["humaneval+"] - cell["humaneval"] for cell in cells.values())
    assert (len(draft.arms), moves[-1], moves[1]) == (98, 432, 52)
