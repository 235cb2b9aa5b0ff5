"""Arms on either engine, and rounds of them made up in memory."""

from tests.analysis.builders import BLANK_TRIAL, FIXTURE
from whybench.plan.schedule import plan_passes
from whybench.records import round as records
from whybench.records import suite as suite_records
from whybench.records.digest import digest
from whybench.records.round import ArmSpec, Build
from whybench.records.settings import Settings
from whybench.suites.contents import make_suite

BASE = FIXTURE.record.arms[0]
MLX = Build(engine="mlx", origin="pypi", version="0.31", variant="cpu")
SERVER = Build(engine="ollama", origin="server")


def arm(name="a", quant="Q8_0", bits=8.5, *, engine=None, model="m", kv=None, **settings):
    is_mlx = not quant[0].isupper()
    build = engine or (MLX if is_mlx else BASE.engine)
    weights = BASE.weights.but(
        name=model,
        format="mlx" if is_mlx else "gguf",
        quant=quant,
        bits_per_weight=bits,
        sha256=digest([model, quant]),
        source_sha256=digest(model),
    )
    spec = ArmSpec(
        name=name, model=model, quant=quant, engine=build.engine, settings=Settings(**settings)
    )
    return BASE.but(
        requested=spec,
        model=model,
        weights=weights if build.pinned else None,
        engine=build,
        sent=BASE.sent.but(max_tokens=None).but(**settings),
        effective={"kv_cache_type": kv or ("model" if is_mlx else "f16")},
    )


def a_test(name, **fields):
    return suite_records.Test(
        **{"id": name, "input": "?", "target": "ok", "scorer": "exact", **fields}
    )


def round_of(arms, tests, fill, *, repeats=1, seed=0):
    """A record and its trials. `fill(trial)` gives the fields that a test cares about."""
    design = records.Design(orders=("fixed",), repeats=repeats, seed=seed)
    record = FIXTURE.record.but(
        id="made-up",
        arms=tuple(arms),
        design=design,
        suites=(make_suite("s", None, tests),),
        passes=plan_passes([each.requested for each in arms], design, len(tests)),
    )
    trials = [
        BLANK_TRIAL.but(
            arm=planned.arm,
            suite="s",
            test=test.id,
            pass_number=planned.number,
            repeat=planned.repeat,
        )
        for planned in record.passes
        for test in tests
    ]
    return record, [trial.but(**fill(trial)) for trial in trials]
