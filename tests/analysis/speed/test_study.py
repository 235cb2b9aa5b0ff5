import math
import random
import shlex

import pytest

from tests.analysis.builders import study_lines
from tests.analysis.speed.rounds import BASE, SERVER, a_test, arm, round_of
from whybench.analysis.speed.study import speed_of
from whybench.plan.config import stack
from whybench.plan.options import from_flags, from_record
from whybench.records.telemetry import Telemetry

TOKENS = 16
LLAMA, MLX = arm("llama"), arm("mlx", "8bit")


def timed(arms, pace, *, repeats=20, noise=0.01, seed=0, lengths=(100, 1000), also=lambda _: {}):
    """`pace` is each arm's speed as a factor, or a function of the trial."""
    dice = random.Random(seed)

    def fill(trial):
        factor = pace(trial) if callable(pace) else pace.get(trial.arm, 1)
        factor *= math.exp(dice.gauss(0, noise))
        return {
            "score": None,
            "stop_reason": "length",
            "prompt_tokens": int(trial.test),
            "completion_tokens": TOKENS,
            "decode_tokens_per_s": 40 * factor,
            "prompt_tokens_per_s": 400 * factor,
            "first_token_s": int(trial.test) / (400 * factor),
            "telemetry": Telemetry(joules_per_token=2 / factor),
            **also(trial),
        }

    tests = [a_test(str(length), measure="speed", max_tokens=TOKENS) for length in lengths]
    return round_of(arms, tests, fill, repeats=repeats, seed=seed)


def study(*arguments, **options):
    return speed_of(*timed(*arguments, **options))


def ordinary(*arms):
    return round_of(arms, [a_test("q")], lambda _: {})


def arms_of(command, record):
    """What the command would run, by the real planner."""
    words = shlex.split(str(command))[2:]
    flags = {"set": [], "vary": []}
    for flag, value in zip(words[::2], words[1::2], strict=True):
        key = flag.removeprefix("--")
        flags[key] = [*flags[key], value] if key in ("set", "vary") else value
    flags.pop("config", None)
    source = flags.pop("from").partition(":")[2] or None
    return stack([from_record(record, source), from_flags(flags)]).arms


def test_a_planted_gap_comes_back_as_ratios_for_each_length_and_figure():
    result = study([LLAMA, MLX], {"mlx": 1.25})
    (comparison,), (finding,) = result.comparisons, result.findings
    assert (finding.topic, finding.subject, finding.verdict) == ("speed", "llama vs mlx", "found")
    assert comparison.factors == ("engine",)
    assert len(comparison.ratios) == 2 * 4
    for ratio in comparison.ratios:
        planted = 1.25 if ratio.metric.endswith("per_s") else 0.8
        assert ratio.ratio == pytest.approx(planted, rel=0.02)
        assert ratio.interval[0] < ratio.ratio < ratio.interval[1]
        assert (ratio.blocks, ratio.verdict) == (10, "found")
    assert "decode speed 1.2" in finding.summary


def test_the_interval_is_students_on_the_blocks_log_ratios():
    gains = {1: 1.1, 2: 1.3, 3: 1.2}
    result = study(
        [LLAMA, MLX],
        lambda t: gains[(t.repeat + 1) // 2] if t.arm == "mlx" else 1,
        repeats=6,
        noise=0,
    )
    # scipy.stats.ttest_1samp(np.log([1.1, 1.3, 1.2]), 0).confidence_interval()
    assert result.comparisons[0].ratios[0].interval == pytest.approx((0.9728, 1.4734), abs=1e-4)


def test_a_host_that_slows_steadily_gives_no_gap():
    result = study([LLAMA, MLX], lambda trial: 0.98**trial.pass_number, noise=0.002)
    assert result.findings[0].verdict == "ruled-out"
    assert result.comparisons[0].ratios[0].ratio == pytest.approx(1, abs=0.003)


def test_noise_alone_is_seldom_found():
    runs = [study([LLAMA, MLX], {}, noise=0.05, repeats=10, seed=seed) for seed in range(100)]
    assert sum(run.findings[0].verdict == "found" for run in runs) <= 8


@pytest.mark.parametrize(("repeats", "blocks"), [(1, 0), (2, 1), (3, 1)])
def test_one_block_is_undecided_however_large_the_gap(repeats, blocks):
    result = study([LLAMA, MLX], {"mlx": 3}, repeats=repeats)
    ratio = result.comparisons[0].ratios[0]
    assert (ratio.blocks, ratio.interval, round(ratio.ratio)) == (blocks, None, 3)
    assert result.findings[0].verdict == "undecided"
    assert str(result.findings[0].next) == "whybench round --from made-up --repeats 20"


def test_a_noisy_host_is_told_how_many_repeats_it_needs():
    (finding,) = study([LLAMA, MLX], {}, noise=0.2).findings
    assert finding.verdict == "undecided"
    assert 100 < int(str(finding.next).split()[-1]) < 1000


@pytest.mark.parametrize(
    ("flaw", "reason"),
    [
        ({"completion_tokens": 3}, "not the full token count"),
        ({"completion_tokens": None}, "not the full token count"),
        ({"cached_tokens": 90}, "cache hit"),
        ({"outcome": "overflow"}, "too long for the context"),
        ({"flags": ("slept",)}, "host slept"),
    ],
)
def test_a_flawed_trial_is_left_out_and_takes_its_block_with_it(flaw, reason):
    def spoil(trial):
        return (
            flaw | {"decode_tokens_per_s": 4000} if (trial.arm, trial.repeat) == ("mlx", 4) else {}
        )

    result = study([LLAMA, MLX], {}, also=spoil)
    assert result.findings[0].verdict == "ruled-out"
    assert {ratio.blocks for ratio in result.comparisons[0].ratios} == {9}
    assert f"Left out: 2 trials of 100 and 1000 ({reason})." in study_lines(speed=result)


def test_a_server_that_is_silent_about_its_cache_is_timed_on_decoding_alone():
    silent = {"cached_tokens": None, "speed_source": "client"}
    row = study([arm(engine=SERVER)], {}, also=lambda _: silent).speeds[0]
    assert (round(row.decode_tokens_per_s), row.first_token_s, row.joules_per_token) == (
        40,
        None,
        None,
    )


def test_a_gap_that_turns_round_with_length_is_told_both_ways():
    def pace(trial):
        return {"100": 1.5, "1000": 0.5}[trial.test] if trial.arm == "mlx" else 1

    summary = study([LLAMA, MLX], pace, noise=0.001).findings[0].summary
    assert "100 prompt tokens, but 0.50× (0.50 to 0.50) at 1,000 prompt" in summary


def test_one_arm_gives_a_table_of_its_speeds_by_length():
    result = study([LLAMA], {}, noise=0)
    assert (result.findings, result.comparisons) == ((), ())
    last = "\n".join(study_lines(speed=result)).splitlines()[-1]
    assert last.split() == ["llama", "1,000", "16", "20", "40.0", "400.0", "2.50", "s", "2"]


def test_unmatched_engines_get_no_ratio_and_a_command_that_runs_matched_quants():
    record, trials = timed([arm("a", "Q4_K_M", 6.17), arm("b", "4bit", 4.5)], {"b": 2})
    result = speed_of(record, trials)
    (finding,) = result.findings
    assert (finding.verdict, result.comparisons[0].ratios) == ("confounded", ())
    assert finding.evidence["bits_per_weight"] == {"a": 6.17, "b": 4.5}
    settling = [(each.engine, each.quant) for each in arms_of(finding.next, record)]
    assert settling == [(None, "Q8_0"), (None, "8bit")]


def test_a_users_own_build_is_kept_in_the_settling_round():
    own = arm("a", "Q4_K_M", 6.17, threads=4)
    own = own.but(requested=own.requested.but(engine="llama.cpp@source"))
    record, trials = timed([own, arm("b", "4bit", 4.5)], {})
    arms = arms_of(speed_of(record, trials).findings[0].next, record)
    assert [(each.engine, each.quant, each.settings.threads) for each in arms] == [
        ("llama.cpp@source", None, None),
        ("mlx", None, None),
    ]


def test_quants_of_one_engine_are_compared_as_quants():
    result = study([LLAMA, arm("small", "Q4_0", 4.5)], {"small": 1.5})
    assert (result.comparisons[0].factors, result.findings[0].verdict) == (("quant",), "found")


def test_two_settings_at_once_are_confounded_until_crossed():
    record, trials = timed([arm("a", threads=2), arm("b", threads=4, flash_attention=True)], {})
    (finding,) = speed_of(record, trials).findings
    assert (finding.verdict, len(arms_of(finding.next, record))) == ("confounded", 4)
    assert "threads and flash_attention" in finding.summary


def drafting(**accepted):
    return lambda t: (
        {"drafted_tokens": 10, "accepted_tokens": accepted[t.arm]} if t.arm in accepted else {}
    )


def test_speculation_is_a_factor_with_its_acceptance_rate():
    result = study([LLAMA, arm("mtp", speculative="mtp")], {"mtp": 2}, also=drafting(mtp=7))
    assert result.comparisons[0].factors == ("speculative",)
    assert "mtp accepted 70% of its drafted tokens" in result.findings[0].summary
    assert study_lines(speed=result)[-1].endswith("70%")


@pytest.mark.parametrize(("other", "accepted"), [(None, {"new": 7}), ("mtp", {"new": 7, "old": 1})])
def test_a_gain_from_speculation_is_not_credited_to_the_engine(other, accepted):
    new = arm("new", engine=BASE.engine.but(version="9999", files={"a": "new"}), speculative="mtp")
    result = study([arm("old", speculative=other), new], {"new": 2}, also=drafting(**accepted))
    assert result.findings[0].verdict == "confounded"
    assert str(result.findings[0].next).endswith("--set speculative=none")


@pytest.mark.parametrize(("on_n", "standing"), [(0.7, "slower"), (1, "level"), (1.3, None)])
def test_claims_are_per_model_and_a_reversal_is_flagged(on_n, standing):
    on_other = [arm("mlx-n", "8bit", model="n"), arm("llama-n", model="n")]
    result = study([LLAMA, MLX, *on_other], {"mlx": 1.3, "mlx-n": on_n})
    *each, both = result.findings
    assert [finding.subject for finding in each] == ["llama vs mlx", "mlx-n vs llama-n"]
    models = {"faster": ["m"], standing: ["n"]} if standing else {"faster": ["m", "n"]}
    assert both.evidence["decode_tokens_per_s"] == models
    assert (
        both.evidence["reversal"]
        == ("depends on the model" in both.summary)
        == (standing == "slower")
    )


def test_two_models_on_one_engine_make_no_claim():
    assert study([LLAMA, arm("other", model="n")], {"other": 2}).findings == ()


def test_an_imported_round_is_not_known_to_have_taken_turns():
    record, trials = timed([LLAMA, arm("small", "Q4_0", 4.5)], {"small": 2})
    arms = tuple(each.but(engine=each.engine.but(origin="imported")) for each in record.arms)
    (finding,) = speed_of(record.but(kind="imported", host=None, arms=arms), trials).findings
    assert (finding.verdict, finding.next) == ("confounded", None)
    assert "run at different times" in finding.summary


@pytest.mark.parametrize(
    ("other", "why"),
    [
        (arm("b", "4bit", 4.5), "4bit has 4.50"),
        (arm("b", "8bit", kv="q4_0", kv_cache_type="q4_0"), "KV caches"),
        (arm("b", "8bit", model="n"), "m and n are the same model"),
        (arm("b", engine=SERVER, model="m:latest"), "quant ollama has loaded"),
    ],
)
def test_an_ordinary_round_of_unmatched_engines_is_confounded(other, why):
    (finding,) = speed_of(*ordinary(LLAMA, other)).findings
    assert finding.verdict == "confounded"
    assert why in finding.summary
    assert finding.next is None if other.model != "m" else "--config speed" in str(finding.next)


@pytest.mark.parametrize("others", [[], [MLX], [arm("b", "Q4_0", 4.5)], [arm("b", model="n")]])
def test_other_ordinary_rounds_get_no_study(others):
    assert speed_of(*ordinary(LLAMA, *others)) is None


def test_arms_without_trials_are_left_out():
    record, trials = timed([LLAMA, MLX], {})
    assert speed_of(record, [t for t in trials if t.arm == "mlx"]).comparisons == ()
    assert speed_of(record, []) is None
