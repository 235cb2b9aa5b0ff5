"""Fingerprints of scripted servers, from the probe to the findings."""

from functools import cache
from pathlib import Path

import pytest

from tests.models.samples import write_gguf
from tests.scripted.simulated import SimulatedEngine, rig
from tests.scripted.weighing import WeighingServer
from tests.tiny.rounds import QUIZ, on_both_engines, run_round, verdicts
from whybench.analysis.fingerprint import changes_during_round, compare_fingerprints
from whybench.engines import Attached, Load
from whybench.engines.placebos import with_placebo_flags
from whybench.execute.first_start import ProvisionedArm
from whybench.execute.preflight import run_preflight
from whybench.execute.verify.cache import Resident
from whybench.execute.verify.fingerprints import (
    PLACEBO_PROMPTS,
    PROMPTS,
    REPLY_TOKENS,
    VERSION,
    Fingerprinter,
)
from whybench.host import describe_host
from whybench.progress import Progress
from whybench.records.digest import digest
from whybench.records.round import ArmSpec
from whybench.records.settings import Settings
from whybench.store.rounds import SavedRound
from whybench.workflows.verify import STAND_IN

HOST, LOG = describe_host(), Path("unused")
ROUNDING = 0.03


def fingerprinted(server, *settings):
    specs = [
        ArmSpec(name=str(number), url=server.url, settings=Settings(**given))
        for number, given in enumerate(settings or [{}])
    ]
    subjects = [ProvisionedArm(spec, Attached(server.url, None), Load(None)) for spec in specs]
    with Resident(LOG) as resident:
        fingerprinter = Fingerprinter(resident, Progress())
        runnables = run_preflight(subjects, [STAND_IN], HOST, LOG, Progress())
        return [fingerprinter.with_fingerprint(runnable).arm for runnable in runnables]


@cache
def arm_on(settings=(), **script):
    with WeighingServer({"template": "<u> {prompt}", "rounding": ROUNDING} | script) as server:
        return fingerprinted(server, dict(settings))[0]


def said(a, b):
    findings = compare_fingerprints(a, b)
    assert [f.subject for f in findings] == ["prompt", "probabilities", "sampler"]
    assert [f.verdict for f in findings] == [f.verdict for f in compare_fingerprints(b, a)]
    return " ".join("rounding" if f.evidence.get("rounding") else f.verdict for f in findings)


@pytest.mark.parametrize(
    ("change", "expected"),
    [
        ({"spelling": "Ġ"}, "ruled-out ruled-out ruled-out"),
        ({"drift": ROUNDING}, "ruled-out rounding ruled-out"),
        ({"drift": 4 * ROUNDING}, "ruled-out found ruled-out"),
        ({"penalty": 0.5}, "ruled-out ruled-out found"),
        ({"settings": (("temperature", 0.7),)}, "ruled-out ruled-out found"),
        ({"settings": (("top_k", 5),)}, "ruled-out ruled-out ruled-out"),
        ({"template": "<user> {prompt}"}, "found undecided ruled-out"),
    ],
)
def test_each_kind_of_change_is_put_in_its_class(change, expected):
    assert said(arm_on(), arm_on(**change)) == expected


def test_the_same_gap_is_rounding_on_a_model_that_rounds_more():
    coarse = {"rounding": 4 * ROUNDING}
    drifted = arm_on(**coarse, drift=4 * ROUNDING)
    assert said(arm_on(**coarse), drifted) == "ruled-out rounding ruled-out"


def test_an_arm_that_rounds_far_more_coarsely_than_the_other_has_another_precision():
    coarse = arm_on(rounding=8 * ROUNDING, drift=6 * ROUNDING)
    assert said(arm_on(), coarse) == "ruled-out found ruled-out"


def test_where_rounding_cannot_be_measured_a_large_gap_is_still_found():
    exact, drifted = arm_on(rounding=0), arm_on(rounding=0, drift=0.3)
    assert exact.fingerprint.rounding is None
    assert said(exact, drifted) == "ruled-out found ruled-out"
    assert said(exact, arm_on(rounding=0, drift=0.15)) == "ruled-out undecided ruled-out"


def test_one_penalty_on_both_sides_is_not_found_to_differ_when_rounding_parts_the_replies():
    assert "found" not in said(arm_on(penalty=1), arm_on(penalty=1, drift=ROUNDING))
    assert said(arm_on(penalty=1), arm_on(penalty=3)).endswith("found")


def test_a_hidden_prompt_is_judged_by_its_length_and_its_settings():
    hidden = arm_on(template=None)
    told = arm_on((("system_prompt", "Be brief."),), template=None)
    assert said(hidden, told) == "undecided ruled-out ruled-out"
    longer = hidden.but(fingerprint=hidden.fingerprint.but(prompt_tokens=40))
    assert said(hidden, longer).startswith("found")


@pytest.mark.parametrize(("lead", "verdict"), [("<s>", "ruled-out"), ("<s>Help.<u>", "found")])
def test_a_bos_token_that_only_one_engine_shows_is_no_other_prompt(lead, verdict):
    arm = arm_on()
    shown = arm.but(sample_prompts={"question": lead + arm.sample_prompts["question"]})
    assert said(arm, shown).split()[0] == verdict


def test_probabilities_stay_comparable_under_a_template_that_prints_the_date():
    march, may = (arm_on(template=f"<u> {day} 2026 {{prompt}}") for day in ("3 March", "9 May"))
    assert said(march, may) == "found ruled-out ruled-out"


def test_a_server_that_always_samples_has_not_changed_when_it_takes_other_tokens():
    arm, other_draws = arm_on(penalty=1), arm_on(penalty=3).fingerprint
    assert changes_during_round(arm, [other_draws]) == []
    assert [f.subject for f in changes_during_round(arm_on(), [other_draws])] == ["sampler"]


def test_what_cannot_be_compared_is_not_measured():
    arm = arm_on()
    for other in (None, arm.fingerprint.but(version=VERSION + 1)):
        assert said(arm, arm.but(fingerprint=other)) == "not-measured not-measured not-measured"


def test_other_prompts_need_another_version():
    assert (VERSION, digest([PROMPTS, REPLY_TOKENS])[:8]) == (1, "380698b8")


def test_arms_that_differ_in_their_prompts_or_temperature_share_one_probe():
    with WeighingServer({}) as server:
        arms = fingerprinted(server, {}, {"system_prompt": "Secret."}, {"temperature": 1})
    assert arms[0].fingerprint == arms[1].fingerprint == arms[2].fingerprint
    assert len(arms[0].fingerprint.steps) == len(PROMPTS) * REPLY_TOKENS
    assert len(server.probes) == len(PROMPTS) + len(PLACEBO_PROMPTS)


def weighed(step):
    return {"json": {"choices": [{"logprobs": {"content": [step]}}]}}


@pytest.mark.parametrize(
    "answer",
    [
        {"content": ["ok"]},
        {"status": 400, "message": "logprobs are not supported"},
        {"json": {"choices": [{"logprobs": {"content": "none"}}]}},
        weighed({"token": 7, "top_logprobs": [None, {"token": "a", "logprob": float("nan")}]}),
        weighed({"token": "a", "logprob": 0, "top_logprobs": [{"token": "b", "logprob": -9999}]}),
    ],
)
def test_a_server_without_probabilities_costs_one_request(answer):
    with WeighingServer({"answer": answer}) as server:
        arms = fingerprinted(server, {}, {"temperature": 1})
    assert ([arm.fingerprint for arm in arms], len(server.probes)) == ([None, None], 1)


def test_a_server_that_changes_during_a_round_and_reports_the_same_is_found(lab):
    with WeighingServer({"rounding": ROUNDING}) as server:
        flags = ["--url", server.url, "--order", "fixed"]
        steady = lab.round(*flags)
        server.script["then"] = {"drift": 0.3}
        changed = lab.round(*flags)
        probes = len(server.probes)
        lab.round(*flags, "--no-verify")

    assert len(server.probes) == probes
    assert verdicts(steady, "fingerprint") == {}
    assert verdicts(changed, "fingerprint") == {"probabilities": "found"}
    assert "The server changed during the round" in lab.run("show", changed["round"]).stdout


def test_a_server_that_fails_the_last_probe_keeps_its_round(lab):
    with WeighingServer({"then": {"answer": {"status": 500, "message": "Oops"}}}) as server:
        ran = lab.run("round", "--suite", "four.jsonl", "--url", server.url, "--no-report")
    assert "gave no fingerprint after its passes" in ran.stderr


def pinned(lab, action):
    write_gguf(lab.folder / "m.gguf")
    build = lab.own_build(replies=dict.fromkeys(PROMPTS, action))
    return ["m.gguf", "--engine", f"llama.cpp@{build}", "--order", "fixed"]


def test_a_pinned_arm_is_probed_once_and_another_context_needs_no_placebo(lab):
    tops = [{"token": "a", "logprob": -1}, {"token": "b", "logprob": -2}]
    flags = pinned(lab, weighed(tops[0] | {"top_logprobs": tops}))

    def placebos_by_start(context):
        lab.notes.unlink(missing_ok=True)
        summary = lab.round(*flags, "--set", f"context={context}")
        assert SavedRound.open(lab.folder / summary["round"]).record.arms[0].fingerprint
        starts = {note["pid"]: note["argv"] for note in lab.asked() if note["prompt"] in PROMPTS}
        return ["-ub" in argv for argv in starts.values()]

    assert [*map(placebos_by_start, (512, 512, 1024))] == [[False, True], [], [False]]


def test_a_probe_that_brings_the_engine_down_costs_only_the_fingerprint(lab):
    summary = lab.round(*pinned(lab, {"die": True}))
    (arm,) = SavedRound.open(lab.folder / summary["round"]).record.arms
    assert (summary["arms"][0]["score"], arm.fingerprint) == (100, None)


def test_placebos_differ_only_in_their_launch_and_leave_the_users_flags_alone():
    runnable = rig(SimulatedEngine(None), settings=Settings(engine_args=("--ubatch-size", "4")))
    arms = [runnable.with_placebo(number).arm for number in range(1, 100)]

    assert runnable.with_placebo(0) is runnable
    assert len({arm.sent.engine_args for arm in arms}) == len(arms)
    assert all(arm.but(sent=runnable.arm.sent) == runnable.arm for arm in arms)
    assert all(arm.sent.engine_args[:2] == ("--ubatch-size", "4") for arm in arms)
    assert all("-ub" not in arm.sent.engine_args for arm in arms)
    assert with_placebo_flags(arms[0].sent, 1) is None


@pytest.mark.real
@on_both_engines
def test_real_engines_tell_four_bits_from_eight(lab, engine):
    quants = "quant=8bit,4bit" if engine == "mlx" else "quant=Q8_0,Q4_0"
    summary = run_round(lab, engine, dict([*QUIZ.items()][:1]), "--vary", quants)

    eight, four = SavedRound.open(lab.folder / summary["round"]).record.arms
    assert said(eight, four) == "ruled-out found ruled-out"
