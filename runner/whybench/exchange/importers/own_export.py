"""Gives an imported table back what `export` took from it, so that only its edits differ.

An export flattens conversations, hides paths and private text, and has no settings.
"""

from collections.abc import Hashable

from whybench.exchange.exporters.tables import SharedRound
from whybench.exchange.importers.draft import Draft
from whybench.plan.rescoring import has_prompt
from whybench.records.round import Arm, Trial
from whybench.records.suite import Test

SAID = ("reply", "reasoning", "calls", "turns", "logprobs", "stop_reason", "sampler_seed", "answer")


def restore(draft: Draft, source: SharedRound) -> None:
    """Take each arm, prompt and reply that was not edited from the round that was exported."""
    tests, suites = source.record.tests_by_key(), {s.name: s for s in source.record.suites}
    exported = list(zip(source.rows, source.trials, strict=True))
    rows = {(row["suite"], row["test"]): (row, trial) for row, trial in exported}
    for suite, own in draft.tests.items():
        for id, test in own.items():
            if (suite, id) not in rows:
                continue
            row, trial = rows[suite, id]
            draft.originals[suite] = suites[trial.suite]
            written = test.input if has_prompt(test) else None, "\n".join(test.choices)
            if _words(*written) == _words(row["prompt"], row["choices"]):
                is_same_target = _words(test.target) == _words(row["target"])
                own[id] = _as_asked(test, tests[trial.test_key], is_same_target)

    arms = {source.names[arm.name]: arm for arm in source.arms}
    said: dict[Hashable, list[Trial]] = {}
    for row, trial in exported:
        key = row["arm"], row["suite"], row["test"], _words(row["reply"], row["reasoning"])
        said.setdefault(key, []).append(trial)
    for at, trial in enumerate(draft.trials):
        name, words = _exported_name(draft.arms[trial.arm]), _words(trial.reply, trial.reasoning)
        if originals := said.get((name, *trial.test_key, words)):
            original = originals.pop(0)
            draft.trials[at] = trial.but(**{name: getattr(original, name) for name in SAID})
    for name, arm in draft.arms.items():
        if ran := arms.get(_exported_name(arm)):
            draft.arms[name] = _as_run(arm, ran, f"whybench {source.record.whybench}")


def _words(*texts: str | None) -> Hashable:
    """Return what a spreadsheet keeps of texts, whose spaces and line endings it may change."""
    return tuple(tuple((text or "").split()) for text in texts)


def _exported_name(arm: Arm) -> str:
    return str(arm.engine.reported.get("configuration"))


def _as_asked(imported: Test, original: Test, is_same_target: bool) -> Test:
    test = original.but(id=imported.id, points=imported.points, dimension=imported.dimension)
    return test if is_same_target else test.but(target=imported.target, other_targets=())


def _as_run(imported: Arm, original: Arm, runner: str) -> Arm:
    asked, told = original.requested, imported.engine.reported
    if not original.is_imported:
        told = told | {"tool": runner}
    return imported.but(
        requested=imported.requested.but(settings=asked.settings, protocol=asked.protocol),
        sent=original.sent,
        effective=original.effective,
        draft=original.draft,
        engine=imported.engine.but(reported=told),
    )
