"""The exam within one round, in a lab with marks out of 20, rare stalls and drifting speed.

    python -m benchmarks.exam_in_marks [CASES] [FIRST_SEED]

Half of the cases are greedy, and yet no reply repeats. Half of each kind have a noisy judge.
Exits with 1 if a target is missed.
"""

import sys
from collections import Counter
from statistics import median

import numpy as np

from tests.analysis.marked import (
    MARKS,
    STALL_RATES,
    TRUE_SCORE,
    VOLATILE_SHARE,
    MarkedLab,
    draw_means,
    draw_tests,
)
from whybench.analysis.core.scored import scores_of
from whybench.analysis.core.speed_probes import PROBE_SUITE
from whybench.analysis.history import suite_histories
from whybench.analysis.order import order_findings
from whybench.analysis.stats.estimates import Estimate, rank_intervals
from whybench.analysis.stats.proportions import score_interval
from whybench.analysis.volatility import volatile_findings
from whybench.progress import Progress
from whybench.workflows.suites import open_suite

CASES, FIRST_SEED = 100, 10_000  # the rules were tuned on seeds below 1,000
DRAWS, SAVED_ROUNDS = 4000, 87
JUDGE_NOISE = 1.5  # marks
NINTH = {
    "position": lambda before: 0.3 if len(before) >= 8 else 0.05,
    "carry-over": lambda before: 0.3 if before[-1:] == ["8"] else 0.05,
    "intrinsic": lambda _: 0.15,
}


def labs(seeds, **world):
    for seed in seeds:
        usual = {"greedy": seed % 2 == 0, "judge_noise": JUDGE_NOISE * (seed % 4 > 1)}
        yield MarkedLab(seed, **usual | world)


def findings_on(loaded):
    return order_findings(loaded.record, loaded.record.arms[0], loaded.trials)


def quiet_rounds(seeds):
    print("| Nothing planted | A false cause | Called exact | A round is proposed |")
    print("|---|---|---|---|")
    steady = {"greedy": True, "steady_engine": True, "judge_noise": JUDGE_NOISE}
    designs = {
        "The default round": ({}, {}),
        "26 balanced passes": ({"order": ["balanced"], "repeats": 26}, {}),
        "The default round, where only the judge and one test vary": ({}, steady),
    }
    worst = 0
    for name, (options, world) in designs.items():
        rounds = [findings_on(lab.run(**options)) for lab in labs(seeds, **world)]
        counts = [
            sum(any(map(holds, findings)) for findings in rounds)
            for holds in (
                lambda finding: finding.verdict == "found",
                lambda finding: finding.evidence.get("exact"),
                lambda finding: finding.next,
            )
        ]
        print(f"| {name} | {' | '.join(f'{n} of {len(seeds)}' for n in counts)} |")
        worst = max(worst, *counts[: 2 if world else 3])  # a reply that differs is worth a look
    return worst <= 0.1 * len(seeds)  # two topics are tested, each at 5%


def ninth_test(seeds):
    print("| The ninth test | Right | `context` | `undecided` | Wrong | Trials | Engine starts |")
    print("|---|---|---|---|---|---|---|")
    wrong = 0
    for cause, ninth in NINTH.items():
        rounds = [lab.run(suspect="9") for lab in labs(seeds, ninth=ninth)]
        answers = Counter(
            next(f.evidence["answer"] for f in findings_on(each) if f.subject == "9")
            for each in rounds
        )
        counts = [answers.pop(answer, 0) for answer in (cause, "context", "undecided")]
        trials = median(len(each.trials) for each in rounds)
        starts = median(len(each.record.passes) for each in rounds)
        cells = [cause, *counts, dict(answers) or 0, f"{trials:.0f}", f"{starts:.0f}"]
        print(f"| {' | '.join(map(str, cells))} |")
        wrong += answers.total()
    return wrong <= 0.05 * len(NINTH) * len(seeds)


def slowing_engine(seeds):
    print("| Slower by the last test | Probes are proposed | And find it | Probes run |")
    print("|---|---|---|---|")
    probes = open_suite(PROBE_SUITE, None, Progress())
    for loss in (0.1, 0.25):
        ends = [_follow(lab, probes) for lab in labs(seeds, slowing=-np.log1p(-loss))]
        spent = [trials for _, trials in ends if trials]
        found = sum(is_found for is_found, _ in ends)
        usual = f"{median(spent):.0f}" if spent else "–"
        print(f"| {loss:.0%} | {len(spent)} of {len(seeds)} | {found} | {usual} |")
    return True


def _follow(lab, probes):
    """Run the default round, and then each round of probes that is proposed, up to 16 passes."""
    loaded, trials = lab.run(), 0
    while True:
        (finding,) = (
            f for f in findings_on(loaded) if (f.topic, f.subject) == ("position", "speed")
        )
        if finding.verdict == "found" or not finding.next or loaded.record.design.repeats > 12:
            return finding.verdict == "found", trials
        loaded = lab.run(probes, order=["balanced"], repeats=int(finding.next.arguments[-1]))
        trials += len(loaded.trials)


def history(seeds):
    counts = Counter()
    for seed in seeds[: max(1, len(seeds) // 5)]:
        lab = MarkedLab(seed, greedy=False)
        last, *earlier = (lab.run(order=["fixed"]) for _ in range(SAVED_ROUNDS))
        own, *kin = (scores_of(each.record, each.trials) for each in [last, *earlier])
        findings = volatile_findings(last.record, lab.arm, last.trials, kin)
        found = {finding.subject for finding in findings if finding.verdict == "found"}
        (suite,) = suite_histories(last.record, [own, *kin])
        leading = {row.test for row in suite.tests[: len(lab.volatile)]}
        counts.update(planted=len(lab.volatile), leading=len(leading & lab.volatile))
        counts.update(found=len(found & lab.volatile), false=len(found - lab.volatile))
    print(
        f"Over {SAVED_ROUNDS} sampled rounds with one seed, of {counts['planted']} volatile tests, "
        f"{counts['leading']} lead the history and {counts['found']} are found. "
        f"Steady tests found: {counts['false']}."
    )
    return not counts["false"]


def intervals(seeds):
    """Print the coverage and the median width. Only a score's coverage has a target."""
    heads = "Marks | Pass/fail | No change | A mark less | 8 points to stalls | Ranks"
    print(f"| Tests | Runs | {heads} |\n{'|---' * 8}|")
    draw, coverages = np.random.default_rng(seeds[0]), []
    for tests, runs in ((8, 1), (8, 4), (13, 1), (13, 4), (13, 10), (50, 1)):
        is_volatile = draw.random((DRAWS, tests)) < VOLATILE_SHARE
        losses, stalls = draw_tests(draw, is_volatile)
        more = 0.08 / VOLATILE_SHARE / (1 - losses / MARKS) * is_volatile
        worlds = (losses, stalls), (losses, stalls), (losses + 1, stalls), (losses, stalls + more)
        usual, *others = (draw_means(draw, *world, runs) for world in worlds)
        passes = draw.binomial(runs, draw.uniform(0.5, 0.95, usual.shape)) / runs
        a_mark = -100 / MARKS * (1 - VOLATILE_SHARE * np.mean(STALL_RATES))
        cells = [
            _covered([score_interval(m, [1] * tests, 1) for m in usual.tolist()], TRUE_SCORE),
            _covered([score_interval(m, [1] * tests) for m in passes.tolist()], 72.5),
            *(
                _covered([_change_interval(d) for d in other - usual], truth)
                for other, truth in zip(others, (0, a_mark, -8), strict=True)
            ),
        ]
        tables = np.stack([usual, *others[1:]], axis=1)[: DRAWS // 4]
        ranks = np.array([rank_intervals(table, marked=1) for table in tables])
        holds = ((ranks[..., 0] <= (1, 2, 3)) & (ranks[..., 1] >= (1, 2, 3))).all(1).mean()
        shown = " | ".join(f"{share:.1%} ({width:.0f})" for share, width in cells)
        print(f"| {tests} | {runs} | {shown} | {holds:.1%} |")
        coverages += [share for share, _ in cells[:2]]
    return all(93 <= round(100 * share) <= 98 for share in coverages)


def _change_interval(changes):
    return 100 * np.array(Estimate.of_changes(changes, marked=1).interval())


def _covered(intervals, truth):
    low, high = np.transpose(intervals)
    return np.mean((low <= truth) & (truth <= high)), np.median(high - low)


def main():
    cases, first = [*map(int, sys.argv[1:]), *(CASES, FIRST_SEED)[len(sys.argv) - 1 :]]
    missed = []
    for part in (intervals, quiet_rounds, slowing_engine, ninth_test, history):
        missed += [] if part(range(first, first + cases)) else [part.__name__]
        print(flush=True)
    sys.exit(f"Missed the target of: {', '.join(missed)}" if missed else 0)


if __name__ == "__main__":
    main()
