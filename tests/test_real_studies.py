"""A quant ladder with a test of speed, on real engines."""

import pytest

from tests.tiny.reasoning import thought
from tests.tiny.rounds import QUIZ, run_round

pytestmark = pytest.mark.real

TESTS = {
    "ask": QUIZ["eggs"],
    "passage": {"input": "<think>\n", "target": thought("high"), "measure": "likelihood"},
    "timed": {"haystack": {"kind": "filler", "tokens": 80}, "measure": "speed", "max_tokens": 8},
}


@pytest.mark.parametrize(
    ("engine", "bits"), [("llama.cpp", {"Q8_0": 8.5, "Q4_0": 6.5}), ("mlx", {"8bit": 9, "4bit": 5})]
)
def test_two_quants_give_a_ladder_and_a_ratio_of_speeds(lab, engine, bits):
    quants = ",".join(reversed(bits))
    summary = run_round(lab, engine, TESTS, "--vary", f"quant={quants}", "--no-verify")

    top, low = summary["ladder"]["rungs"]
    assert {rung["quant"]: round(rung["bits_per_weight"], 1) for rung in (top, low)} == bits
    assert (low["top"], low["replies_compared"], top["score"]) == (top["arm"], 1, 100)
    assert 0 < low["drift"] < 1
    for row in summary["speed"]["speeds"]:
        assert (row["trials"], row["left_out"]) == (1, {})
        assert 50 < row["prompt_tokens"] <= 80
    (comparison,) = summary["speed"]["comparisons"]
    assert (comparison["factors"], comparison["verdict"]) == (["quant"], "undecided")
    assert comparison["ratios"][0]["ratio"] > 0
