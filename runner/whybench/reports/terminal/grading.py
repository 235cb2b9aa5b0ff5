"""A reply as its grader sees it, and how well the judge agreed with them."""

import json
from collections.abc import Iterator
from string import ascii_uppercase

from whybench.analysis.summary import RoundSummary
from whybench.chat.prompts import targets_text, transcript
from whybench.records.suite import Test
from whybench.reports.passages import HeadedText, reply_parts, turn_parts
from whybench.reports.text import table
from whybench.scoring.person import DistinctReply, points_text
from whybench.scoring.scorer import read_options
from whybench.scoring.scorers.judge import JudgeOptions
from whybench.units import count, listed

MAX_DISAGREEMENTS = 10


def blind_parts(reply: DistinctReply) -> dict[str, list[HeadedText]]:
    """Return the prompt, the reply and the rubric, with nothing of the arm or of its grade."""
    test, trial = reply.test, reply.trials[0]
    options = map("{}. {}".format, ascii_uppercase, test.choices)
    asked = transcript(test.but(turns=()), "\n".join([test.input, *options]))
    said = list(reply_parts(trial))
    if trial.turns:  # an arm's own system prompt and examples come before the first reply
        first = next(at for at, turn in enumerate(trial.turns) if turn.role == "assistant")
        turns = trial.turns[-1 - 2 * len(test.turns) :] if test.turns else trial.turns[first:]
        said = [part for turn in turns for part in turn_parts(turn, turn.role.capitalize())]
    if trial.stop_reason not in ("stop", "unparsed", None):
        said.append(("Cut off", "The model did not get to finish this reply."))
    return {
        "prompt": [("Prompt", "(a long, generated prompt)" if test.haystack else asked)],
        "reply": said,
        "rubric": list(_rubric_parts(test)),
    }


def _rubric_parts(test: Test) -> Iterator[HeadedText]:
    if (targets := targets_text(test)) and not test.checks:
        yield f"Target, for the scorer '{test.scorer}'", targets
    for part in (part for turn in test.by_turn() for part in turn.by_check()):
        if part.scorer == "judge":
            options = read_options(part, JudgeOptions)
            criteria = (f"- {c.text} ({count(c.points, 'point')})" for c in options.criteria)
            yield "Rubric", "\n".join([options.rubric, *criteria]).strip()
        elif part.scorer != "python" and (part.options or test.checks):
            options_text = json.dumps(part.options, ensure_ascii=False) if part.options else ""
            yield f"Check, by '{part.scorer}'", f"{' | '.join(part.targets)} {options_text}".strip()
    if test.notes:
        yield "Notes", test.notes


def person_lines(summary: RoundSummary) -> Iterator[str]:
    """Say what a person graded, and where the judge or a scorer had given other points."""
    if not summary.graded_by_person:
        return
    yield f"\nA person graded {summary.graded_by_person:,} of {count(summary.trials, 'trial')}."
    labels = {arm.name: arm.label for arm in summary.arms}
    for each in summary.agreement:
        who = "The judge" if each.grader == "judge" else "Automatic scoring"
        replies = count(each.replies, "distinct reply")
        yield f"{who} agreed with the person on {each.agreed:,} of {replies}."
        if not each.disagreements:
            continue
        leaning = "higher" if each.mean_excess > 0 else "lower"
        yield (
            f"Out of 100, the two were {each.mean_distance:.0f} points apart on average."
            + f" {who} graded {leaning} overall." * bool(round(each.mean_excess))
        )
        rows = [
            [
                pair.test,
                points_text(pair.person, pair.points),
                points_text(pair.automatic, pair.points),
                *[listed([labels[arm] for arm in pair.arms], most=2)] * (len(labels) > 1),
            ]
            for pair in each.disagreements[:MAX_DISAGREEMENTS]
        ]
        yield table(["test", "person", each.grader, *["arm"] * (len(labels) > 1)], rows)
        if more := each.disagreements[MAX_DISAGREEMENTS:]:
            yield f"These are the widest gaps. --json has the other {len(more):,} too."
