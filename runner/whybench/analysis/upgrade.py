"""What changed from one build of an engine to the next, by a round with an arm on each."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from datetime import datetime

from pydantic import JsonValue

from whybench.analysis.core.differences import changed_values, compare_defaults
from whybench.analysis.core.factors import setup_factors
from whybench.analysis.core.replies import reply_texts
from whybench.analysis.summary import ArmSummary
from whybench.records.round import Arm, Build, Trial
from whybench.records.settings import Record

OLD, NEW = "old", "new"  # the arms


class OldAndNew(Record):
    """A value on both builds. None where a build does not tell it, or was not run."""

    old: JsonValue
    new: JsonValue


class Replies(Record):
    compared: int  # tests that each build answered the same way in every pass
    changed: dict[str, OldAndNew]  # by test
    prompts_changed: tuple[str, ...]  # tests that the two builds rendered differently
    left_out: tuple[str, ...]  # tests without a reply, or whose reply varied on one build


class Changes(Record):
    defaults: dict[str, OldAndNew] | None  # those that differ; None if the old build was not run
    replies: Replies | None
    knobs: dict[str, OldAndNew]  # all verdicts
    score: OldAndNew
    decode_tokens_per_s: OldAndNew
    prompt_tokens_per_s: OldAndNew


class Upgrade(Record):
    """With --json, this is what is printed."""

    time: datetime
    platform: str
    moved: tuple[str, ...]  # the names that now stand for the new build
    note: str
    old: Build | None
    new: Build
    old_kept_as: str | None
    old_not_run: str | None  # why
    model: str
    round: str  # the folder
    log: str
    changes: Changes


def compare(
    arms: Sequence[Arm],
    summaries: Sequence[ArmSummary],
    trials: Sequence[Trial],
    probed: Sequence[Arm],
) -> Changes:
    """Compare two builds. Each argument holds the new arm, and the old one if it could run."""
    by_name = {arm.name: arm for arm in arms}
    figures = {summary.name: summary for summary in summaries}
    verdicts = {
        arm.name: {knob.subject: knob.verdict for knob in arm.knobs if knob.topic == "knob"}
        for arm in probed
    }
    defaults = replies = None
    if OLD in by_name:
        old, new = by_name[OLD], by_name[NEW]
        templates = ({"template": setup_factors(arm)["template"]} for arm in (old, new))
        changed = sorted((compare_defaults(old, new) | changed_values(*templates)).items())
        defaults = {name: OldAndNew(old=was, new=now) for name, (was, now) in changed}
        replies = _replies(trials)

    def figure(name: str) -> OldAndNew:
        return OldAndNew(old=getattr(figures.get(OLD), name, None), new=getattr(figures[NEW], name))

    return Changes(
        defaults=defaults,
        replies=replies,
        knobs=_pair_up(verdicts.get(OLD, {}), verdicts[NEW]),
        score=figure("score"),
        decode_tokens_per_s=figure("decode_tokens_per_s"),
        prompt_tokens_per_s=figure("prompt_tokens_per_s"),
    )


def _pair_up(old: Mapping[str, JsonValue], new: Mapping[str, JsonValue]) -> dict[str, OldAndNew]:
    return {name: OldAndNew(old=old.get(name), new=new.get(name)) for name in sorted({*old, *new})}


def _replies(trials: Sequence[Trial]) -> Replies:
    texts: dict[tuple[str, str], set[str]] = defaultdict(set)
    prompts: dict[tuple[str, str], set[str]] = defaultdict(set)
    for trial in trials:
        if trial.has_reply and trial.score is not None:
            texts[trial.arm, trial.test].add("\n".join(filter(None, reply_texts(trial))))
        if trial.prompt_sha256:
            prompts[trial.arm, trial.test].add(trial.prompt_sha256)
    tests = sorted({trial.test for trial in trials})
    # Where a build disagrees with itself, a difference from the other proves nothing.
    steady = [test for test in tests if len(texts[OLD, test]) == len(texts[NEW, test]) == 1]
    rendered = [test for test in tests if prompts[OLD, test] and prompts[NEW, test]]
    return Replies(
        compared=len(steady),
        changed={
            test: OldAndNew(old=min(texts[OLD, test]), new=min(texts[NEW, test]))
            for test in steady
            if texts[OLD, test] != texts[NEW, test]
        },
        prompts_changed=[test for test in rendered if prompts[OLD, test] != prompts[NEW, test]],
        left_out=tuple(test for test in tests if test not in steady),
    )
