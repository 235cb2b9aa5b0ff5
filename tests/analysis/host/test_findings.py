import random

import pytest

from tests.analysis.builders import made_up
from whybench.analysis.host.findings import host_between, host_findings
from whybench.records.telemetry import Telemetry
from whybench.reports.terminal.findings import findings_lines


def run(heat, slowing, *, speed=30, orders=("balanced",), seed=0):
    """`heat(trial)` is the temperature, and `slowing(trial)` the share of speed that is lost."""
    noise = random.Random(seed)

    def fill(trial):
        return {
            "telemetry": Telemetry(before={"cpu_temperature_c": heat(trial)}, slept_s=0),
            "decode_tokens_per_s": speed * (1 - slowing(trial)) * noise.gauss(1, 0.01),
        }

    return made_up(orders, fill, repeats=8, points=[1] * 6)


def verdicts(findings):
    return {finding.subject: finding.verdict for finding in findings}


def within(record, trials):
    return host_findings(record, record.arms[0], trials)


def by_pass(base):
    return lambda trial: base + 3 * trial.pass_number


def by_position(trial):
    return 50 + 5 * trial.position


def cost_of(heat):
    return lambda trial: (heat(trial) - 50) / 200


def test_what_was_not_read_is_never_ruled_out():
    record, trials = made_up(["fixed"], lambda _: {"telemetry": Telemetry()})
    _, measured = run(by_pass(50), lambda _: 0)
    for findings in (within(record, trials), within(record, []), host_between(trials, measured)):
        assert verdicts(findings) == dict.fromkeys(
            ["thermal", "memory", "load", "power", "sleep"], "not-measured"
        )


@pytest.mark.parametrize(
    ("before", "said"),
    [
        ({"thermal_pressure": 0}, "heat (only by thermal pressure: no temperature was read)"),
        ({"throttled": 0, "gpu_temperature_c": 60}, "heat (by the temperature and throttling)"),
    ],
)
def test_heat_is_ruled_out_with_its_evidence(before, said):
    record, trials = made_up(["fixed"], lambda _: {"telemetry": Telemetry(before=before)})
    for findings in (within(record, trials), host_between(trials, trials)):
        assert f"Ruled out: {said}." in findings_lines(findings)
        assert ("No temperature was read" in findings[0].summary) == ("no temperature" in said)


@pytest.mark.parametrize(
    ("heat", "slowing", "orders", "expected"),
    [
        (lambda _: 50, cost_of(by_pass(50)), ["balanced"], "ruled-out"),
        (by_pass(50), lambda _: 0, ["balanced"], "ruled-out"),
        (by_pass(50), cost_of(by_pass(50)), ["balanced"], "implicated"),
        (by_position, cost_of(by_position), ["balanced"], "confounded"),
        (by_position, cost_of(by_position), ["balanced", "standalone"], "implicated"),
        (
            by_position,
            lambda trial: 0 if trial.order == "standalone" else trial.position / 30,
            ["balanced", "standalone"],
            "ruled-out",
        ),
    ],
)
def test_heat_within_a_round(heat, slowing, orders, expected):
    assert verdicts(within(*run(heat, slowing, orders=orders)))["thermal"] == expected


def test_implicated_heat_comes_with_a_round_that_cools_down():
    thermal, *_ = within(*run(by_pass(50), cost_of(by_pass(50))))
    assert str(thermal.next).endswith("--max-temperature 55")


def test_sleep_is_found():
    def fill(trial):
        return {"telemetry": Telemetry(slept_s=3588 if trial.position == 2 else 0)}

    sleep = within(*made_up(["fixed"], fill))[-1]
    assert (sleep.verdict, sleep.evidence) == ("found", {"trials": 1, "slept_s": 3588})


@pytest.mark.parametrize(
    ("base", "is_guilty", "expected"),
    [
        (50, False, "ruled-out"),
        (60, False, "ruled-out"),
        (60, True, "implicated"),
        (90, False, "confounded"),
    ],
)
def test_heat_between_two_rounds(base, is_guilty, expected):
    def side(heat, **more):
        return run(heat, cost_of(heat) if is_guilty else lambda _: 0, **more)[1]

    a, b = side(by_pass(50)), side(by_pass(base), speed=30 if is_guilty else 24, seed=1)
    assert verdicts(host_between(a, b))["thermal"] == expected
    assert verdicts(host_between(a, a))["thermal"] == "ruled-out"


@pytest.mark.parametrize(
    ("own_heat", "expected"), [(3, ("implicated", "ruled-out")), (0, ("confounded", "confounded"))]
)
def test_heat_is_not_blamed_for_the_load_that_brought_it(own_heat, expected):
    draw = random.Random(0)

    def fill(trial):
        cores = trial.pass_number % 3
        before = {"cpu_temperature_c": 50 + 10 * cores + draw.gauss(0, own_heat)}
        return {
            "telemetry": Telemetry(before=before, background_cpu_cores=cores),
            "decode_tokens_per_s": (30 - 4 * cores) * draw.gauss(1, 0.01),
        }

    found = verdicts(within(*made_up(["balanced"], fill, repeats=12, points=[1] * 6)))
    assert (found["load"], found["thermal"]) == expected


@pytest.mark.parametrize(
    ("cores", "said"),
    [(2, "programs used 1.7 of 2 cores"), (1, "programs' load stayed at 1.7 cores")],
)
def test_a_steady_load_is_said_to_slow_every_trial(cores, said):
    busy = Telemetry(background_cpu_cores=1.7)
    record, trials = made_up(["fixed"], lambda _: {"telemetry": busy})

    findings = within(record.but(host=record.host.but(cores=cores)), trials)

    summaries = [finding.summary for finding in findings]
    assert f"Other {said} throughout, so all speeds here may be low." in summaries


@pytest.mark.parametrize(("least", "is_told"), [(1.0, True), (0.1, False)])
def test_a_load_that_varies_is_told_if_it_never_lets_up(least, is_told):
    def fill(trial):
        return {"telemetry": Telemetry(background_cpu_cores=least if trial.position % 2 else 1.6)}

    record, trials = made_up(["fixed"], fill)

    lines = findings_lines(within(record.but(host=record.host.but(cores=2)), trials))

    said = "Other programs used 1.0 to 1.6 of 2 cores throughout, so all speeds here may be low."
    assert [line for line in lines if "throughout" in line] == [said] * is_told
