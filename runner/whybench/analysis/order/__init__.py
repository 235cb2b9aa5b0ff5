"""Whether what ran before a test moved its numbers. See docs/methods/order-effects.md."""

from collections.abc import Sequence

from whybench.analysis.order.drift import with_drift
from whybench.analysis.order.patterns import score_patterns
from whybench.analysis.order.replies import reply_findings
from whybench.analysis.order.study import TOPICS, Study
from whybench.analysis.order.suspect import suspect_findings
from whybench.analysis.order.trends import trend_findings
from whybench.records.finding import Finding
from whybench.records.round import Arm, Round, Trial


def order_findings(record: Round, arm: Arm, trials: Sequence[Trial]) -> list[Finding]:
    """Return an arm's findings on order. Those on its replies come first."""
    if any(trial.shared for trial in trials):
        summary = "The effect of test order was not measured, since several tests ran at once."
        return [Finding.of(t, "reply", "not-measured", summary, arm=arm.name) for t in TOPICS]
    study = Study(record, arm, trials)
    replies = reply_findings(study)
    if record.design.suspect:
        return [*replies, *suspect_findings(study)]
    same_replies = all(finding.verdict == "ruled-out" for finding in replies)
    on_suite, on_tests = score_patterns(study, same_replies=same_replies)
    findings = [*replies, *with_drift(study, trend_findings(study, on_suite)), *on_tests]
    # One test has no order. Its speed can still drift, and the prompt cache can change its reply.
    return [f for f in findings if study.tests[1:] or f.evidence.keys() & {"drift", "candidate"}]
