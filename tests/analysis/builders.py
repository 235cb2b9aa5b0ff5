"""Small rounds made up in memory."""

from pathlib import Path

from whybench.analysis.summary import RoundSummary
from whybench.plan.schedule import plan_passes, sampler_seed
from whybench.records import round as records
from whybench.records import suite as suite_records
from whybench.reports.sections.headline import study_sections
from whybench.reports.text import blocks_text
from whybench.store.rounds import SavedRound
from whybench.suites.contents import make_suite

FIXTURE = SavedRound.open(Path(__file__).parents[1] / "fixtures" / "round-format-1")
BLANK_TRIAL = FIXTURE.trials()[0]


def made_up(orders, fill, *, repeats=1, points=(1, 1, 1), temperature=0):
    """A record and its trials. `fill(trial)` gives the fields that a test cares about."""
    tests = [
        suite_records.Test(id=str(index), input="?", target="ok", scorer="exact", points=weight)
        for index, weight in enumerate(points)
    ]
    arm = FIXTURE.record.arms[0]
    arm = arm.but(sent=arm.sent.but(temperature=temperature))
    design = records.Design(orders=orders, repeats=repeats, seed=0)
    record = FIXTURE.record.but(
        arms=(arm,),
        suites=(make_suite("s", None, tests),),
        passes=plan_passes([arm.requested], design, len(tests)),
    )
    trials = [
        BLANK_TRIAL.but(
            suite="s",
            test=str(index),
            pass_number=planned.number,
            order=planned.order,
            repeat=planned.repeat,
            position=position,
            sampler_seed=sampler_seed(0, "s", str(index), planned.repeat),
        )
        for planned in record.passes
        for position, index in enumerate(planned.tests, start=1)
    ]
    return record, [trial.but(**fill(trial)) for trial in trials]


def study_lines(**study):
    """What the terminal says of a ladder, a study of speed or a grid."""
    [section] = filter(None, study_sections(RoundSummary.model_construct(arms=(), **study)))
    return blocks_text(section.blocks).splitlines()
