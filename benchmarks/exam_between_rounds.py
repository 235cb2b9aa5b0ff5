"""Is a planted cause named? python -m benchmarks.exam_between_rounds [CASES [SEED]]

Each case runs two rounds, and any follow-up that the comparison asks for, through the real
planner, executor and analyses. Only the engine is simulated.
"""

import random
import sys
import tempfile
from pathlib import Path

from tests.scripted.changing import SETTING, Bench, prompt_of
from tests.scripted.simulated import numbered_tests
from whybench.reports.text import table

CAUSES = ("engine", "quant", "setting", "suite", "scorer", "one of two", "interaction", "nothing")
FACTORS = ("engine", "quant", SETTING)
TESTS, SAMPLED_PASSES, DROP = 13, 26, 0.3


def run_exam(cases: int, first_seed: int = 0) -> list[dict]:
    """Every cause in turn, greedy and then sampled."""
    return [
        _case(seed, CAUSES[seed % len(CAUSES)], greedy=seed // len(CAUSES) % 2 == 0)
        for seed in range(first_seed, first_seed + cases)
    ]


def _case(seed, cause, *, greedy):
    draw = random.Random(seed)
    guilty, changed = _factors(cause, draw)
    old_tests, new_tests = _suites(cause, draw)
    model = _model(draw, guilty, greedy=greedy, rewords=cause == "one of two")
    design = {"orders": ("fixed", "reversed"), "repeats": 1}
    if not greedy:
        design = {"orders": ("balanced",), "repeats": SAMPLED_PASSES, "temperature": 0.7}
    with tempfile.TemporaryDirectory() as folder:
        bench = Bench(Path(folder), model)
        a = bench.round(old_tests, seed=2 * seed, **design)
        b = bench.round(new_tests, changed, seed=2 * seed + 1, **design)
        findings = bench.explain(a, b, run=True).findings
    found = [f for f in findings if f.verdict == "found" and f.topic in ("cause", "volatile")]
    named = {finding.subject for finding in found} - {"noise"}
    planted = {cause} if cause in ("suite", "scorer") else guilty
    interacts = any(finding.evidence.get("interaction") for finding in found)
    blames_noise = bool(guilty) and any(finding.subject == "noise" for finding in found)
    return {
        "cause": cause,
        "greedy": greedy,
        "right": named == planted and interacts == (cause == "interaction"),
        "false_cause": bool(named - planted) or blames_noise,
    }


def _factors(cause, draw):
    """Those that do harm, all together, and those that change."""
    first, second = draw.sample(FACTORS, 2)
    match cause:
        case "engine" | "quant":
            return {cause}, {cause}
        case "setting":
            return {SETTING}, {SETTING}
        case "one of two":
            return {first}, {first, second}
        case "interaction":
            return {first, second}, {first, second}
    return set(), {first} if draw.random() < 0.5 else set()  # a bystander, to tempt the analysis


def _suites(cause, draw):
    tests = [test.but(scorer="contains") for test in numbered_tests(TESTS + 3)]
    old = tests[:TESTS]
    if cause == "suite":
        return old, tests[draw.randrange(3) : TESTS + draw.randint(1, 3)]
    if cause == "scorer":
        stricter = draw.sample(old, 7)
        return old, [test.but(scorer="exact") if test in stricter else test for test in old]
    return old, old


def _model(draw, guilty, *, greedy, rewords):
    prompts = [f"Q{number}" for number in range(1, TESTS + 1)]
    if greedy:
        known = draw.sample(prompts, draw.randint(8, 12))
        rates = dict.fromkeys(known, 1)
        drops = dict.fromkeys(draw.sample(known, draw.randint(1, 4)), 1)
    else:
        rates = {prompt: draw.uniform(0.5, 0.95) for prompt in prompts}
        drops = dict.fromkeys(prompts, DROP)

    def respond(body, changed, _server):
        prompt = prompt_of(body)
        harm = drops.get(prompt, 0) if guilty and guilty <= changed else 0
        # Another build or quant draws other tokens from the same seed.
        luck = 0.5 if greedy else random.Random(f"{body['seed']} {sorted(changed)}").random()
        opening = "Well," if rewords and changed - guilty else "It is"
        return f"{opening} {'ok' if luck < rates.get(prompt, 0) - harm else 'bad'}"

    return respond


def main(cases=256, first_seed=204_800):
    results = run_exam(int(cases), int(first_seed))

    def tally(key, **wanted):
        own = [case[key] for case in results if case.items() >= wanted.items()]
        return f"{sum(own)}/{len(own)}"

    def row(name, **wanted):
        right = (tally("right", greedy=greedy, **wanted) for greedy in (True, False))
        return [name, *right, tally("false_cause", **wanted)]

    header = ["planted", "right, greedy", "right, sampled", "false cause"]
    print(table(header, [*(row(cause, cause=cause) for cause in CAUSES), row("all")]))
    seeded = enumerate(results, int(first_seed))
    print("Misses, by seed:", [seed for seed, case in seeded if not case["right"]])


if __name__ == "__main__":
    main(*sys.argv[1:])
