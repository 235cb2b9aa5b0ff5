"""Trials in full, and a table of the tests, as plain text."""

from collections.abc import Iterable, Mapping, Sequence

from more_itertools import map_reduce

from whybench.records.round import Arm, Trial
from whybench.records.settings import Record
from whybench.records.suite import Suite, Test
from whybench.reports.passages import (
    HeadedText,
    answer_parts,
    prompt_parts,
    reason_parts,
    reply_parts,
    verdict_word,
)
from whybench.reports.text import table
from whybench.reports.wording import figure
from whybench.scoring.person import points_text
from whybench.units import count, harmless, listed, one_line

OUTCOME_WORDS = {
    "stalled": "cut off before its answer",
    "unparsed": "no answer could be read",
    "timeout": "timed out",
    "overflow": "too long for the context",
    "error": "failed with an error",
    "ungraded": "not graded",
}


class ScoresOfTest(Record):
    suite: str
    test: str
    points: float
    scores: dict[str, float | None]  # by arm: the mean of its trials, out of 100
    outcomes: dict[str, dict[str, int]]  # by arm: how many of its trials had each


def parts_text(parts: Iterable[HeadedText]) -> str:
    """Indent each text under its heading, so that no line of it can pass for one of ours."""
    lines = []
    for heading, text in parts:
        own = harmless(text.replace("\r\n", "\n")).strip("\n").split("\n")
        lines.append(f"  {heading}:" if text.strip() else f"  {heading}: (empty)")
        lines += [f"    {line}".rstrip() for line in own if text.strip()]
    return "\n".join(lines)


def question_parts(arm: Arm, suite: Suite, test: Test, trial: Trial) -> list[HeadedText]:
    """Return the prompt, unless the trial's conversation has it."""
    return [] if trial.turns else list(prompt_parts(arm, suite, test))


def trial_text(
    name: str,
    question: Sequence[HeadedText],
    arm: Arm,
    test: Test,
    trial: Trial,
    passes: Mapping[str, Sequence[int]],
) -> str:
    """Write a trial. `passes` has, by arm, each pass with this very reply and grade."""
    grade = OUTCOME_WORDS.get(trial.outcome) or verdict_word(trial)
    if trial.score is not None:
        grade += f", {points_text(trial.score, test.points)} point{'s' * (test.points != 1)}"
    elif trial.outcome != "scored":
        grade += ", so it is left out of the score"
    sources = [
        f"  From {f'{label}, ' if label else ''}pass{'es' * bool(numbers[1:])} "
        + listed([*map(str, numbers)])
        for label, numbers in passes.items()
    ]
    reply = reply_parts(trial) if trial.has_reply or trial.reply or trial.reasoning else ()
    parts = [*question, *reply, *answer_parts(arm, test, trial), *reason_parts(trial)]
    return "\n".join([*map(one_line, [f"Test {name}: {grade}", *sources]), parts_text(parts)])


def table_of_tests(rows: Sequence[ScoresOfTest], labels: Mapping[str, str]) -> str:
    several_suites = len(map_reduce(rows, lambda row: row.suite)) > 1
    cells = [
        [
            f"{row.suite}/{row.test}" if several_suites else row.test,
            f"{row.points:g}",
            *(_cell(row, arm) for arm in labels),
        ]
        for row in rows
    ]
    header = ["test", "points", *(label or "score" for label in labels.values())]
    note = f"{count(len(rows), 'test')}. A score is the mean over the test's passes, out of 100."
    return f"{table(header, cells)}\n\n{note}"


def _cell(row: ScoresOfTest, arm: str) -> str:
    if not (outcomes := row.outcomes.get(arm)):
        return "not run"
    words = {"stalled": "cut off", "unparsed": "unreadable"}
    others = [f"{n} {words.get(name, name)}" for name, n in outcomes.items() if name != "scored"]
    return figure(row.scores[arm], ".0f") + f" ({', '.join(others)})" * bool(others)
