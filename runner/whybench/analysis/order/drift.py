"""Whether decode speed drifted over a round, whatever the order of its tests."""

import math
from collections.abc import Sequence

import numpy as np

from whybench.analysis.host.sensors import MIN_SLOWING
from whybench.analysis.order.study import (
    ALONE,
    Study,
)
from whybench.analysis.stats.estimates import ALPHA
from whybench.analysis.stats.regression import (
    centre,
    codes,
    means_by,
    slope,
)
from whybench.records.finding import Finding

MIN_STEPS = 4


def with_drift(study: Study, findings: Sequence[Finding]) -> list[Finding]:
    return [
        _drift(study, f) if (f.topic, f.subject) == ("position", "speed") else f for f in findings
    ]


def _drift(study: Study, finding: Finding) -> Finding:
    runs = [run for run in study.runs if run.trial.decode_tokens_per_s]
    if study.orders > 1:  # a fresh engine may have another speed, which is no drift
        runs = [run for run in runs if run.sequence != ALONE]
    if len(runs) < MIN_STEPS:
        return finding
    runs.sort(key=lambda run: (run.trial.pass_number, run.slot))
    logs = np.log([run.trial.decode_tokens_per_s or 0 for run in runs])
    prompts = [test.shown_sha256 for test in study.tests]
    # With one prompt, no difference in difficulty can stand behind the drift.
    if is_one_prompt := study.orders <= 1 and len({prompts[run.test] for run in runs}) == 1:
        series = logs
    else:
        passes, tests = codes(r.trial.pass_number for r in runs), codes(r.test for r in runs)
        series = means_by(passes, centre(logs, [tests])) + logs.mean()
    if series.size < MIN_STEPS:
        return finding
    trend = slope(series, np.linspace(0, 1, series.size), [np.zeros(series.size, dtype=np.intp)])
    if not trend or trend.p >= ALPHA or abs(trend.value) < MIN_SLOWING:
        return finding
    first, last = math.exp(series[0]), math.exp(series[-1])
    steps = "runs of one prompt" if is_one_prompt else "passes"
    summary = f"Decode speed drifted by {last / first - 1:+.0%} over {series.size} {steps} "
    summary += f"({first:.1f} to {last:.1f} tokens/s). To compare speeds, let the host cool "
    summary += "between passes (--max-temperature), and run all arms in one round (--vary)."
    evidence = finding.evidence | {"drift": last / first - 1, "notable": True}
    if not is_one_prompt:
        return finding.but(summary=f"{finding.summary} {summary}", evidence=evidence)
    start = runs[0].trial.telemetry.temperature_c
    command = None if start is None else study.again("--max-temperature", math.ceil(start))
    return finding.but(verdict="found", summary=summary, evidence=evidence, next=command)
