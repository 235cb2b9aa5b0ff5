from tests.analysis.builders import BLANK_TRIAL, FIXTURE
from whybench.analysis.round_findings import summarise
from whybench.analysis.upgrade import NEW, OLD, compare


def replies_of(**tests):
    """For each test, the old build's replies and the new one's. None is a timeout."""
    arm, summary = FIXTURE.record.arms[0], summarise(FIXTURE.load()).arms[0]
    arms = [arm.but(requested=arm.requested.but(name=name)) for name in (OLD, NEW)]
    trials = [
        BLANK_TRIAL.but(arm=name, test=test, reply=reply or "", score=reply and 1)
        for test, both in tests.items()
        for name, replies in zip((OLD, NEW), both, strict=True)
        for reply in replies
    ]
    return compare(arms, [summary.but(name=name) for name in (OLD, NEW)], trials, arms).replies


def test_a_reply_counts_as_changed_only_where_each_build_repeats_itself():
    replies = replies_of(
        same=("aa", "aa"), changed=("aa", "bb"), noisy=("aa", "bc"), lost=("aa", [None, None])
    )
    assert (replies.compared, list(replies.changed)) == (2, ["changed"])
    assert replies.left_out == ("lost", "noisy")
