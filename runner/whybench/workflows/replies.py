"""Picks trials of a saved round, for `show --test`, `--failed` and `--tests`, and for `grade`."""

import json
import tempfile
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from functools import cached_property
from pathlib import Path
from statistics import fmean

from whybench.errors import BadInput
from whybench.progress import Progress
from whybench.records.digest import digest
from whybench.records.round import Trial
from whybench.records.suite import TestKey
from whybench.reports.terminal.trials import (
    ScoresOfTest,
    question_parts,
    table_of_tests,
    trial_text,
)
from whybench.store.catalog import find_round
from whybench.store.rounds import SavedRound
from whybench.units import listed

# Trials of one test that agree in these are printed once.
PRINTED = {"reply", "reasoning", "calls", "turns", "outcome", "score", "answer", "why", "checks"}
PRINTED |= {"scorer_grade"}


@dataclass(frozen=True)
class Selection:
    saved: SavedRound
    arm: str | None = None
    tests: frozenset[TestKey] = frozenset()  # if empty, all
    only_failed: bool = False

    @property
    def is_whole(self) -> bool:
        return not (self.arm or self.tests or self.only_failed)

    def has(self, trial: Trial) -> bool:
        return (
            self.arm in (None, trial.arm)
            and (not self.tests or trial.test_key in self.tests)
            and (not self.only_failed or _has_failed(trial))
        )

    def trials(self) -> Iterator[Trial]:
        return filter(self.has, self.saved.stream_trials())

    @cached_property
    def labels(self) -> dict[str, str]:
        """Return what to call each of its arms. A round's only arm needs no name."""
        arms = self.saved.record.arms
        chosen = (arm for arm in arms if self.arm in (None, arm.name))
        return {a.name: self.saved.record.label_of(a.name) if arms[1:] else "" for a in chosen}


@dataclass
class _SpooledTrial:
    test: TestKey
    offset: int
    passes: defaultdict[str, list[int]] = field(default_factory=lambda: defaultdict(list))


def select(
    results: Path, reference: str, names: Sequence[str], only_failed: bool, progress: Progress
) -> Selection:
    saved, arm = find_round(results, reference, progress)
    return Selection(saved, arm, frozenset(find_test(saved, name) for name in names), only_failed)


def find_test(saved: SavedRound, name: str) -> TestKey:
    """Return the test that `ID` or `SUITE/ID` names."""
    keys = saved.record.tests_by_key()
    found = [key for key in keys if "/".join(key) == name] or [k for k in keys if k[1] == name]
    if found[1:]:
        cause = f"Several suites have a test '{name}'."
        raise BadInput(cause, f"Name one of {listed(['/'.join(key) for key in found])}.")
    if not found:
        near = get_close_matches(name, [key[1] for key in keys], n=1)
        raise BadInput(
            f"Round {saved.record.id} has no test '{name}'.",
            f"Did you mean '{near[0]}'?"
            if near
            else f"To list its tests: whybench show {saved.quoted_folder} --tests",
        )
    return found[0]


def _has_failed(trial: Trial) -> bool:
    return trial.outcome != "scored" or (trial.score is not None and trial.score < 1)


def trial_texts(selection: Selection, progress: Progress) -> Iterator[str]:
    """Yield the trials test by test. They wait in a temporary file, since they can be huge."""
    record = selection.saved.record
    arms = {arm.name: arm for arm in record.arms}
    tests = {(suite.name, test.id): (suite, test) for suite, test in record.tests()}
    places = {key: at for at, key in enumerate(tests)}
    distinct: dict[str, _SpooledTrial] = {}
    with tempfile.TemporaryFile() as spool:
        for trial in selection.trials():
            question = question_parts(arms[trial.arm], *tests[trial.test_key], trial)
            key = digest([trial.test_key, question, trial.model_dump_json(include=PRINTED)])
            if key not in distinct:
                distinct[key] = _SpooledTrial(trial.test_key, spool.tell())
                spool.write(trial.model_dump_json().encode() + b"\n")
            distinct[key].passes[selection.labels[trial.arm]].append(trial.pass_number)
        warn_if_private(selection, {each.test for each in distinct.values()}, progress)
        last_asked = None
        for each in sorted(distinct.values(), key=lambda each: places[each.test]):
            spool.seek(each.offset)
            trial = Trial.model_validate_json(spool.readline())
            arm, (suite, test) = arms[trial.arm], tests[each.test]
            asked = each.test, question_parts(arm, suite, test, trial)
            question, last_asked = [] if asked == last_asked else asked[1], asked
            name = record.test_name(each.test)
            yield trial_text(name, question, arm, test, trial, each.passes) + "\n"
    if not distinct:
        yield _nothing_found(selection)


def trials_json(selection: Selection) -> Iterator[str]:
    """Yield one JSON object, a trial at a time."""
    saved = selection.saved
    head = json.dumps({"round": str(saved.folder), "id": saved.record.id})
    yield f'{head[:-1]}, "trials": ['
    for at, trial in enumerate(selection.trials()):
        yield ("," if at else " ") + json.dumps(trial.model_dump(mode="json"))
    yield "]}"


def scores_by_test(selection: Selection) -> list[ScoresOfTest]:
    """Return a row for each test with a selected trial. A mean is of all the test's trials."""
    scores: defaultdict[tuple[TestKey, str], list[float]] = defaultdict(list)
    outcomes: defaultdict[tuple[TestKey, str], Counter[str]] = defaultdict(Counter)
    selected, arms = set(), selection.labels
    for trial in selection.saved.stream_trials():
        if selection.has(trial):
            selected.add(trial.test_key)
        if trial.score is not None:
            scores[trial.test_key, trial.arm].append(100 * trial.score)
        outcomes[trial.test_key, trial.arm][trial.outcome] += 1
    return [
        ScoresOfTest(
            suite=key[0],
            test=key[1],
            points=test.points,
            scores={arm: fmean(own) if (own := scores[key, arm]) else None for arm in arms},
            outcomes={arm: outcomes[key, arm] for arm in arms},
        )
        for key, test in selection.saved.record.tests_by_key().items()
        if key in selected
    ]


def tests_text(selection: Selection) -> str:
    rows = scores_by_test(selection)
    return table_of_tests(rows, selection.labels) if rows else _nothing_found(selection)


def warn_if_private(selection: Selection, tests: set[TestKey], progress: Progress) -> None:
    names = {suite for suite, _ in tests}
    if private := [s.name for s in selection.saved.record.suites if s.private and s.name in names]:
        progress.warn(f"This holds private tests, from {listed(private)}. Do not share it.")


def _nothing_found(selection: Selection) -> str:
    return "No trial failed." if selection.only_failed else "No such trial has been run."
