"""`whybench verify`: the probes that precede a round, without the round."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from whybench.execute.engine_start import RunnableArm, scratch_log
from whybench.execute.first_start import ProvisionedArm
from whybench.execute.preflight import run_preflight
from whybench.execute.provision import Provisioner
from whybench.execute.verify import verify_arms
from whybench.execute.verify.arms import VerdictListener
from whybench.execute.verify.probe_client import PROMPTS
from whybench.host import describe_host
from whybench.plan.arms import choices_of, cross, name_arms
from whybench.plan.config import Request
from whybench.plan.values import Origin, read_choice, split_assignment, split_list
from whybench.progress import Progress
from whybench.records.round import Arm, Host
from whybench.records.settings import GREEDY, PROMPT_SETTINGS, Settings
from whybench.records.suite import Test
from whybench.store.host_lock import alone_on_host
from whybench.store.running import shown_in_status
from whybench.suites.contents import make_suite

# The context is sized for a round's tests. This one leaves room for every probe.
STAND_IN = make_suite("probe", None, [Test(id="1", input=PROMPTS[0], target="", scorer="exact")])
PER_REQUEST = (*GREEDY, *PROMPT_SETTINGS, "sampler_seed", "max_tokens", "stop")


def verify(
    request: Request,
    knobs: Sequence[str],
    progress: Progress,
    listen: VerdictListener = lambda *_: None,
) -> list[Arm]:
    """Prove the settings. The lock file is obeyed, and nothing is written to it or the results."""
    request, host = _with_knobs(request, knobs), describe_host()
    with shown_in_status(progress, "verify") as job:
        provisioner = Provisioner(request, host, job)
        with alone_on_host(job), scratch_log() as log:
            runnables = _run_preflight(provisioner.subjects(), host, log, job)
            return [runnable.arm for runnable in verify_arms(runnables, log, job, listen=listen)]


def _run_preflight(
    arms: Sequence[ProvisionedArm], host: Host, log: Path, progress: Progress
) -> list[RunnableArm]:
    """Start a model once for all the arms that differ only in their requests."""
    runnables, started = [], dict[str, RunnableArm]()
    for arm in arms:
        spec = arm.spec
        own = {name: value for name, value in spec.settings.given().items() if name in PER_REQUEST}
        # Someone else's server must see every field, since the preflight learns which it refuses.
        shared = spec.settings.but(**dict.fromkeys(own)) if arm.weights else spec.settings
        bare = spec.but(name="", settings=shared)
        if (key := bare.model_dump_json()) not in started:
            alone = [replace(arm, spec=bare)]
            (started[key],) = run_preflight(alone, [STAND_IN], host, log, progress)
        runnable = started[key]
        asked = runnable.arm.but(requested=spec, sent=runnable.arm.sent.but(**own))
        runnables.append(replace(runnable, arm=asked))
    return runnables


def _with_knobs(request: Request, knobs: Sequence[str]) -> Request:
    """Make one arm for each value. Knobs are probed one at a time, so they are not crossed."""
    values = []
    for knob in knobs:
        origin = Origin(f"--knob {knob}")
        name, listed = split_assignment(knob, origin)
        values += [read_choice(name, value, origin) for value in split_list(listed)]
        if name.strip().removeprefix("settings.").partition(".")[0] not in Settings.model_fields:
            raise origin.refuse(
                f"{name} is not a setting.", "docs/reference/configuration.md lists them."
            )
    arms = cross([choices_of(spec) for spec in request.config.arms], [values or [{}]])
    return replace(request, config=replace(request.config, arms=name_arms(arms)))
