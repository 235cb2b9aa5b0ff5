"""Is `explain` right in the user's world? python -m benchmarks.exam_of_causes [CASES [SEED [PART]]]

Each case runs two rounds and their follow-up through the real planner, executor and analyses.
The model, its host and its judge are simulated, by tests/scripted/marked_model.py.
"""

import random
import sys
import tempfile
import zlib
from contextlib import contextmanager
from itertools import product
from pathlib import Path
from statistics import median

from tests.scripted.changing import OTHER_SETTING, SETTING, ability, named
from tests.scripted.marked_model import DECODING, LOSSES, Harm, MarkedModel
from whybench.reports.text import table

FACTORS = ("engine", "quant", SETTING, OTHER_SETTING)


@contextmanager
def compared(model, changed):
    with tempfile.TemporaryDirectory() as folder:
        yield model.compare(Path(folder), changed)


def blames_speed(explanation, factors):
    speed = next(measure for measure in explanation.measures if measure.name == "speed")
    return any(speed.causes.get(factor) == "found" for factor in factors)


def churn_case(seed, decoding, share):
    """The engine re-rolls replies, and changes nothing else. Half of the judges are noisy."""
    model = MarkedModel(seed, decoding, {"engine": share}, judge_noise=1.5 * (seed % 2))
    with compared(model, {"engine"}) as (bench, a, b):
        before, gate = bench.explain(a, b), bench.gate(a, b)
        after, later_gate = bench.explain(a, b, run=True), bench.gate(a, b, run=True)
    return {
        "false ability": ability(before).verdict == "found",
        "after --run": ability(after).verdict == "found",
        "gate fails": gate.verdict == "fail",
        "fails after --run": later_gate.verdict == "fail",
        "blamed for speed": blames_speed(before, ["engine"]) or blames_speed(after, ["engine"]),
    }


def cause_case(seed, factors, loss, decoding):
    """One factor does harm. Of the others, the engine and the quant re-roll every reply."""
    draw = random.Random(seed)
    guilty, *others = draw.sample(FACTORS, factors)
    model = MarkedModel(seed, decoding, {"engine": 1, "quant": 1}, {guilty: LOSSES[loss]})
    with compared(model, {guilty, *others}) as (bench, a, b):
        after = bench.explain(a, b, run=True)
    return {
        "named": guilty in named(after),
        "false": bool(named(after) - {guilty}),
        "ability found": ability(after).verdict == "found",
        "trials": bench.trials,
        "starts": bench.starts,
    }


def cancel_case(seed):
    harm = Harm(broad=2)
    model = MarkedModel(seed, harms={"quant": harm, "-engine": harm})
    with compared(model, {"engine", "quant"}) as (bench, a, b):
        after = bench.explain(a, b, run=True)
    return {"right": named(after) == {"engine", "quant"}, "trials": bench.trials}


def unrecorded_case(seed):
    model = MarkedModel(seed, unrecorded=Harm(stalls=random.Random(seed).uniform(0.375, 0.7)))
    with compared(model, ()) as (bench, a, b):
        return {"right": "noise" not in named(bench.explain(a, b)), "trials": 0}


def judge_case(seed):
    with compared(MarkedModel(seed, "greedy", judge_noise=1.5), ()) as (bench, a, b):
        right = named(bench.explain(a, b)) <= {"noise"} and bench.gate(a, b).verdict == "pass"
    return {"right": right, "trials": 0}


def speed_case(seed):
    model = MarkedModel(seed, "greedy", speeds={"quant": 1.25})
    with compared(model, {"quant", SETTING}) as (bench, a, b):
        after = bench.explain(a, b, run=True)
    right = blames_speed(after, ["quant"]) and not blames_speed(after, [SETTING])
    return {"right": right, "trials": bench.trials}


def summarise(label, cases):
    """Count what is true or false, and give the median of the rest."""
    columns = [[case[key] for case in cases] for key in cases[0]]
    return [
        label,
        *(
            f"{sum(own)}/{len(own)}" if isinstance(own[0], bool) else f"{median(own):.0f}"
            for own in columns
        ),
    ]


def show(title, rows, *, total=True):
    every = [case for cases in rows.values() for case in cases]
    rows = rows | ({"all": every} if total else {})
    print(table([title, *every[0]], [summarise(*row) for row in rows.items()]), "\n", flush=True)


def main(cases=25, first_seed=200_000, part=""):
    def run(case, *arguments):
        """Each row has seeds of its own, whichever parts are run."""
        first = int(first_seed) + 1000 * zlib.crc32(repr([case.__name__, arguments]).encode())
        return [case(first + at, *arguments) for at in range(int(cases))]

    if part in ("", "churn"):
        worlds = product(DECODING, (0.3, 1))
        show("churn alone", {f"{d}, {s:.0%}": run(churn_case, d, s) for d, s in worlds})
    for factors, decoding in product((2, 4), ("sampled", "greedy")):
        if part in ("", f"{factors}{decoding}"):
            rows = {loss: run(cause_case, factors, loss, decoding) for loss in LOSSES}
            show(f"{factors} factors, {decoding}", rows)
    if part in ("", "other"):
        others = {
            "two changes cancel": cancel_case,
            "an unrecorded loss": unrecorded_case,
            "a noisy judge, and a plain rerun": judge_case,
            "a quarter more speed, beside an inert factor": speed_case,
        }
        show("other", {label: run(case) for label, case in others.items()}, total=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
