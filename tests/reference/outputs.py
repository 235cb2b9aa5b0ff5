"""What each command prints with --json. A comment on a field becomes its note in the manual.

Where a command prints a plain dict, its shape is declared here. test_pages.py holds these shapes
to what the commands really print.
"""

from operator import not_
from typing import Literal

from pydantic import Field, JsonValue

from whybench.analysis.explain.results import Explanation
from whybench.analysis.published import SideBySide
from whybench.analysis.summary import RoundSummary
from whybench.analysis.upgrade import Upgrade
from whybench.host.doctor import Checkup
from whybench.plan.config import Plan
from whybench.records.cache_entry import CacheEntry
from whybench.records.finding import Finding
from whybench.records.round import Build, Trial
from whybench.records.settings import Record
from whybench.records.suite import Suite
from whybench.reports.terminal.bisect import Bisection
from whybench.reports.terminal.engines import EngineStock
from whybench.store.running import RunningJob
from whybench.workflows.archive import Archived
from whybench.workflows.exports import Exported
from whybench.workflows.replies import ScoresOfTest


class Failure(Record):
    error: str  # the cause, and on the last line the remedy
    exit_code: int


class RoundList(Record):
    rounds: list[RoundSummary]  # the oldest first, and without their findings


class TrialList(Record):
    round: str  # the folder
    id: str
    trials: list[Trial]


class TestScores(Record):
    round: str  # the folder
    id: str
    tests: list[ScoresOfTest]


class Sheet(Record):
    round: str  # the folder
    files: list[str]
    replies: int  # the number of rows to grade


class Running(Record):
    running: list[RunningJob]


class Report(Record):
    report: str  # the file that was written


class RankedArm(Record):
    round: str  # its id
    arm: str
    model: str
    quant: str | None
    engine: str
    score: float | None
    score_interval: tuple[float, float] | None  # 95%, for other tests like these
    rank_interval: tuple[int, int] | None  # its best and worst likely rank; null if not ranked
    band: tuple[float, float] | None  # its lowest and highest score over several protocols
    dimensions: dict[str, float]
    marks: list[str]  # the caveats that are shown beside it


class Ranking(Record):
    """The arms that ran the same tests under the same protocol."""

    suites: str  # their names and versions
    tests: int
    protocol: dict[str, JsonValue]  # the values that are not the default
    weights: dict[str, float]  # by dimension
    arms: list[RankedArm]  # the best first


class Leaderboard(Record):
    leaderboard: str  # the site's first page, or the Markdown file
    pages: list[str]
    rankings: list[Ranking]
    damaged: list[str]  # the folders of the rounds that could not be read


class Imported(RoundSummary):
    """If several rounds were imported, the summary is of the last."""

    rounds: list[RoundSummary] = Field([], exclude_if=not_)  # all of them, if there are several
    side_by_side: SideBySide = Field(None, exclude_if=not_)  # published scores beside your own


class Verified(Record):
    findings: list[Finding]  # one for each value that you set, and for each default that is ignored
    defaults: list[Finding]  # on the values that whybench sends to a server without being asked


class SuiteFacts(Record):
    name: str
    version: str | None
    prompts_sha256: str  # of what the model sees
    scoring_sha256: str  # of how its replies are scored
    source: str | None
    date: str | None
    private: bool
    canary: str | None
    credit: str | None
    test_count: int
    dimensions: list[str]


class CheckedSuite(Suite):
    test_count: int
    dimensions: list[str]


class ListedSuite(SuiteFacts):
    suite: str  # what to write after --suite
    kind: Literal["bundled", "frozen"]


class SuiteList(Record):
    suites: list[ListedSuite]
    benchmarks: list[str]  # the public benchmarks that can be fetched by name


class FrozenSuite(SuiteFacts):
    suite: str  # what to write after --suite
    snapshot: str  # the file
    new: bool  # false if it was frozen already


class EngineList(Record):
    lock: str  # the lock file
    engines: list[EngineStock]


class Installed(Record):
    lock: str  # the lock file
    engine: str  # the name under which the build is pinned
    build: Build


class CacheList(Record):
    cache: str  # the folder
    entries: list[CacheEntry]


class Pruned(Record):
    removed: list[CacheEntry]
    kept: list[CacheEntry]
    freed_bytes: int


class Scheduler(Record):
    """It is printed once the scheduler is listening."""

    scheduler: str  # its address


class Worker(Record):
    """It is printed once the worker has joined."""

    scheduler: str  # its address
    host: str  # this host's id in the fleet


# By the commands that print it. A flag that follows a command changes what that command prints.
OUTPUTS = {
    ("round", "resume", "rescore", "grade", "show"): RoundSummary,
    ("show --test", "show --failed"): TrialList,
    ("show --tests",): TestScores,
    ("list",): RoundList,
    ("status",): Running,
    ("explain", "gate"): Explanation,
    ("bisect",): Bisection,
    ("grade --to-sheet",): Sheet,
    ("report",): Report,
    ("leaderboard",): Leaderboard,
    ("import",): Imported,
    ("export",): Exported,
    ("archive",): Archived,
    ("verify",): Verified,
    ("doctor",): Checkup,
    ("round --dry-run",): Plan,
    ("suite check",): CheckedSuite,
    ("suite list",): SuiteList,
    ("suite freeze",): FrozenSuite,
    ("engine list",): EngineList,
    ("engine install",): Installed,
    ("engine upgrade",): Upgrade,
    ("cache list",): CacheList,
    ("cache prune",): Pruned,
    ("fleet scheduler",): Scheduler,
    ("fleet worker",): Worker,
}
