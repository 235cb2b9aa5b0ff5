"""Inspect's logs. Each scorer grades the same replies, and becomes an arm. An epoch is a pass."""

from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from statistics import fmean
from typing import Any, NamedTuple

from whybench.chat.reasoning import split_reasoning
from whybench.exchange.importers.draft import Draft, imported_arm, whole_benchmark
from whybench.exchange.importers.foreign import as_share, check_against
from whybench.exchange.importers.inspect_format import (
    InspectChoice,
    InspectSample,
    InspectScore,
    Log,
)
from whybench.plan.arms import ONLY_ARM
from whybench.plan.rescoring import stand_in_prompt
from whybench.progress import Progress
from whybench.records.digest import digest
from whybench.records.round import Arm
from whybench.records.suite import Test

TOOL = "inspect"
ENGINES = {
    "ollama": "ollama",
    "vllm": "vllm",
    "sglang": "sglang",
    "llama-cpp-python": "llama-cpp-python",
    "hf": "transformers",
}
STOP_REASONS = {
    "stop": "stop",
    "tool_calls": "stop",
    "max_tokens": "length",
    "model_length": "context",
}
SETTING_NAMES = {
    "seed": "sampler_seed",
    "stop_seqs": "stop",
    "system_message": "system_prompt",
    "reasoning_tokens": "reasoning_budget",
}
TRANSPORT = ("max_retries", "timeout", "attempt_timeout", "extra_headers")


class Grading(NamedTuple):
    scorer: str
    part: str | None = None  # the key, where a score is a mapping
    reducer: str = "mean"  # how the epochs of a sample become one score

    def __str__(self) -> str:
        reducer = None if self.reducer == "mean" else self.reducer
        return "/".join(filter(None, [self.scorer, self.part, reducer]))

    def value(self, score: InspectScore | None) -> Any:
        value = score.value if score else None
        value = value.get(self.part) if isinstance(value, dict) else value
        return None if value != value else value  # NaN marks a sample that was not scored


def read_log(path: Path, log: Log, progress: Progress) -> Draft:
    task = log.eval.task.rpartition("/")[2]
    draft = Draft(path.stem, log.eval.created, source=TOOL)
    draft.versions = {task: log.eval.task_version} if log.eval.task_version else {}
    if log.status != "success":
        progress.warn(f"The run in {path} did not finish: its status is '{log.status}'.")
    stated = {
        Grading(s.scorer, None if s.name == s.scorer else s.name, s.reducer or "mean"): s.mean
        for s in log.results.scores
    }
    if log.samples:
        _add_samples(draft, task, log, stated, progress)
        return draft
    progress.warn(f"{path} has no samples, so only its total score is imported.")
    shares = {key: share for key, mean in stated.items() if (share := as_share(mean)) is not None}
    for grading, share in shares.items():
        arm = _arm(log, grading, alone=len(shares) == 1)
        draft.add(arm, task, whole_benchmark(task), score=share, why=f"Inspect's {grading}")
    return draft


def _add_samples(
    draft: Draft, task: str, log: Log, stated: dict[Grading, object], progress: Progress
) -> None:
    # Samples are logged as they finish, and the same tests should make the same suite.
    samples = sorted(log.samples, key=lambda sample: (len(sample.id), sample.id, sample.epoch))
    epochs: defaultdict[str, list[InspectSample]] = defaultdict(list)
    for sample in samples:
        epochs[sample.id].append(sample)
    definition = digest(log.eval.scorers or sorted({name for s in samples for name in s.scores}))
    tests = {id: _test(task, own[0], definition) for id, own in epochs.items()}
    gradings = list(_gradings(log, progress)) or [Grading("no scorer")]
    for grading in gradings:
        arm = _arm(log, grading, alone=len(gradings) == 1)
        grades = defaultdict(list)
        for sample, score in _read_trials(log, grading, epochs):
            recorded = _trial_fields(sample, grading, score)
            draft.add(arm, task, tests[sample.id], **recorded)
            if recorded["score"] is not None:
                grades[sample.id].append(recorded["score"])
        for id in dict.fromkeys(log.eval.sample_ids or ()):
            if id not in epochs:
                test = _test(task, InspectSample(id=id), definition)
                draft.add(arm, task, test, outcome="error", why="the log lacks this sample")
        if grades:
            mean = fmean(map(fmean, grades.values()))
            check_against(stated.get(grading), mean, str(grading), progress)


def _gradings(log: Log, progress: Progress) -> Iterator[Grading]:
    found = dict.fromkeys(
        Grading(name, part)
        for sample in log.samples
        for name, score in sample.scores.items()
        for part in (score.value if isinstance(score.value, dict) else [None])
    )
    for grading in found:
        values = [grading.value(sample.scores.get(grading.scorer)) for sample in log.samples]
        if any(value is not None and as_share(value) is None for value in values):
            progress.warn(f"Left out {grading}, which is not a grade from 0 (wrong) to 1 (right).")
            continue
        reducers = log.eval.reducers if _reductions(log, grading.scorer) else []
        for reducer in dict.fromkeys(reducers or ["mean"]):
            yield grading._replace(reducer=reducer)


def _reductions(log: Log, scorer: str) -> dict[str | None, list[InspectScore]]:
    reductions = log.reductions or log.results.sample_reductions
    return {each.reducer: each.samples for each in reductions if each.scorer == scorer}


def _read_trials(
    log: Log, grading: Grading, epochs: dict[str, list[InspectSample]]
) -> Iterator[tuple[InspectSample, InspectScore | None]]:
    """Read a sample's scores. Under a reducer such as `max`, one epoch gets the reduced score."""
    if grading.reducer == "mean":
        yield from ((s, s.scores.get(grading.scorer)) for own in epochs.values() for s in own)
        return
    reductions = _reductions(log, grading.scorer)
    reduced = {s.sample_id: s for s in reductions.get(grading.reducer) or reductions.get(None, [])}
    for id, own in epochs.items():
        share = as_share(grading.value(reduced.get(id)))
        alike = (s for s in own if as_share(grading.value(s.scores.get(grading.scorer))) == share)
        yield next(alike, own[0]), reduced.get(id)


def _test(task: str, sample: InspectSample, definition: str) -> Test:
    asked, target = sample.input, sample.target
    prompt = asked if isinstance(asked, str) else "\n\n".join(turn.text for turn in asked)
    targets = [target] if isinstance(target, str) else target or [""]
    return Test(
        id=sample.id,
        input=prompt or stand_in_prompt(task, sample.id),
        choices=sample.choices,
        target=targets[0],
        scorer=TOOL,
        options={"definition": definition, **({"targets": [*targets]} if targets[1:] else {})},
    )


def _trial_fields(
    sample: InspectSample, grading: Grading, score: InspectScore | None
) -> dict[str, Any]:
    choice, *_ = sample.output.choices or [InspectChoice()]
    split = split_reasoning(choice.message.text)
    thoughts = [*(part.reasoning for part in choice.message.parts), split.reasoning]
    share, stop_reason = as_share(grading.value(score)), STOP_REASONS.get(choice.stop_reason)
    recorded = {
        "score": share,
        "answer": score and score.answer and score.answer[:200],
        "why": f"Inspect's {grading}" if share is not None else "Inspect gave it no grade",
        "reply": split.answer,
        "reasoning": "\n\n".join(filter(None, thoughts)),
        "stop_reason": stop_reason,
        "started": sample.started_at,
        **sample.output.model_dump(exclude={"choices"}),
    }
    if sample.error and share is None:
        return recorded | {"outcome": "error", "why": sample.error.message}
    if share == 0 and stop_reason in ("length", "context") and not recorded["answer"]:
        return recorded | {"outcome": "stalled"}
    return recorded | {"outcome": "unparsed"} if grading.value(score) == "N" else recorded


def _arm(log: Log, grading: Grading, *, alone: bool) -> Arm:
    provider, _, model = log.eval.model.partition("/")
    asked = log.eval.model_generate_config | log.plan.config
    settings = {SETTING_NAMES.get(k, k): value for k, value in asked.items() if k not in TRANSPORT}
    for step in log.plan.steps:
        if step.solver == "system_message":
            settings["system_prompt"] = step.params.get("template")
    steps = [step.model_dump() for step in log.plan.steps]
    reported = {
        "tool": f"{TOOL} {log.eval.packages.get('inspect_ai', '')}".strip(),
        "scorer": str(grading),
        "backend": model and provider,
        "solver": f"{', '.join(step.solver for step in log.plan.steps)} [{digest(steps)[:12]}]",
        "task_args": log.eval.task_args,
    }
    name = ONLY_ARM if alone else str(grading)
    return imported_arm(name, model or provider, reported, settings, engine=ENGINES.get(provider))
