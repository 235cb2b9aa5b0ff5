"""Rounds written straight to disk, with whatever a test wants a page to cope with."""

import json
import re
from datetime import UTC, datetime, timedelta
from html import unescape

from tests.analysis.builders import BLANK_TRIAL, FIXTURE
from whybench.plan.schedule import plan_passes
from whybench.records import round as records
from whybench.records import suite as suite_records
from whybench.records.digest import digest
from whybench.records.settings import Protocol, Settings
from whybench.store.seal import seal
from whybench.store.writing import create_round
from whybench.suites.contents import make_suite

EVENING = datetime(2026, 3, 1, 21, tzinfo=UTC)
ARM = FIXTURE.record.arms[0]
MARKUP = (
    "</script></svg></textarea><!--<script>window.ran=1</script>"
    "<img src=x onerror=window.ran=1><style>*{display:none}</style>{{ 7*7 }}"
)


def arm(name="default", model="tiny", settings=None, protocol=None, verdicts=None, **fields):
    asked = Settings(**settings or {})
    knobs = [
        records.Finding(topic="knob", subject=knob, arm=name, verdict=verdict, summary="Probed.")
        for knob, verdict in (verdicts or {}).items()
    ]
    weights = ARM.weights.but(name=model, sha256=digest(model), source_sha256=None)
    own = {
        "requested": records.ArmSpec(
            name=name, settings=asked, protocol=Protocol(**protocol or {})
        ),
        "model": model,
        "weights": weights,
        "sent": asked.with_defaults(**ARM.sent.given()),
        "effective": ARM.effective | {"kv_cache_type": "f16"},
        "knobs": tuple(knobs),
    }
    return ARM.but(**own | fields)


def suite(size=4, name="s", version=None, dimensions=(None,), target="ok", **fields):
    tests = [
        suite_records.Test(
            id=f"t{at}",
            input=f"Question {at}?",
            target=target,
            scorer="exact",
            dimension=dimensions[at % len(dimensions)],
        )
        for at in range(size)
    ]
    return make_suite(name, version, tests).but(**fields)


def graded(is_right):
    reply = "ok" if is_right else "no"
    return {"score": float(is_right), "reply": reply, "answer": reply, "why": "compared"}


def index_of(trial):
    return int(trial.test[1:])


def write(
    results,
    name="monday",
    fill=lambda trial: {},
    *,
    day=0,
    arms=None,
    suites=None,
    orders=("fixed",),
    repeats=1,
    samples=(),
    events=(),
    **fields,
):
    """Every trial is right and takes a second, but for what `fill` gives. None leaves it out."""
    arms, suites = arms or [arm()], suites or [suite()]
    design = records.Design(orders=orders, repeats=repeats, seed=0)
    size = sum(len(each.tests) for each in suites)
    record = FIXTURE.record.but(
        id=name,
        name=name,
        created=EVENING + timedelta(days=day),
        design=design,
        arms=tuple(arms),
        suites=tuple(suites),
        passes=plan_passes([each.requested for each in arms], design, size),
    )
    saved = create_round(results, record.but(**fields))
    trials = (
        trial.but(**changes)
        for trial in _planned_trials(saved.record)
        if (changes := fill(trial)) is not None
    )
    for file, lines in {
        "trials.jsonl": (trial.model_dump_json() for trial in trials),
        "telemetry.jsonl": map(json.dumps, samples),
        "events.jsonl": map(json.dumps, events),
    }.items():
        with (saved.folder / file).open("w", encoding="utf-8") as out:
            out.writelines(f"{line}\n" for line in lines)
    seal(saved.folder)
    return saved


def _planned_trials(record):
    tests, started = record.tests(), record.created
    for planned in record.passes:
        for position, index in enumerate(planned.tests, start=1):
            started += timedelta(seconds=1)
            yield BLANK_TRIAL.but(
                **graded(True),
                outcome="scored",
                arm=planned.arm,
                suite=tests[index][0].name,
                test=tests[index][1].id,
                pass_number=planned.number,
                order=planned.order,
                repeat=planned.repeat,
                position=position,
                started=started,
                decode_tokens_per_s=40.0,
            )


def warming(seconds):
    """Samples of a host that grows hot."""
    return (
        {
            "time": EVENING.timestamp() + at,
            "rss_bytes": 2e9 + 1e8 * at / seconds,
            "cpu_temperature_c": 50 + 40 * at / seconds,
            "background_cpu_cores": 0.1,
        }
        for at in range(seconds)
    )


def event(name, second):
    return {"time": (EVENING + timedelta(seconds=second)).isoformat(), "event": name}


def words(html, anchor=None):
    """What a reader sees, in the whole page or in one section."""
    if anchor:
        html = re.search(rf'<section id="{anchor}">(.*?)</section>', html, re.S)[1]
    visible = re.sub(r"<(style|script)\b.*?</\1>|<[^>]*>", " ", html, flags=re.S)
    return " ".join(unescape(visible).split())
