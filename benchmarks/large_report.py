"""What a report on 50,000 trials, and a leaderboard over 500 rounds, cost to build and to open.

The rounds are made up: every reply is different, and the night has a sample a second. Building is
set against reading the same trials, and opening against opening a report on 50 trials.

    python -m benchmarks.large_report
"""

import os
import random
import tempfile
from collections.abc import Callable
from pathlib import Path

from tests.reports.browser import CHROMIUM, chromium
from tests.reports.written import arm, graded, suite, warming, write
from whybench.analysis.round_findings import summarise
from whybench.progress import Progress
from whybench.store.catalog import listed_rounds
from whybench.units import format_bytes
from whybench.workflows.leaderboard import write_leaderboard
from whybench.workflows.report import write_morning_report

VOCABULARY = ["so", "the", "sum", "is", "wait", "then", "twelve", "because", "check", "again"]
DIMENSIONS = ("knowledge", "reasoning", "code")
dice = random.Random(0)


def reasoned(trial):
    reasoning = " ".join(dice.choices(VOCABULARY, k=dice.randint(20, 300)))
    speed = {"decode_tokens_per_s": dice.gauss(40, 1)}
    return graded(dice.random() < 0.7) | speed | {"reasoning": reasoning}


def cpu_seconds(work: Callable[[], object]) -> float:
    """That of the child which draws the charts included."""
    start = sum(os.times()[:4])
    work()
    return sum(os.times()[:4]) - start


def report(results: Path, tests: int, repeats: int) -> Path:
    suites, samples = [suite(tests, dimensions=DIMENSIONS)], warming(tests * repeats)
    plan = {"orders": ("random",), "repeats": repeats}
    saved = write(results, f"{tests}-tests", reasoned, suites=suites, samples=samples, **plan)
    reading, summary = cpu_seconds(saved.trials), summarise(saved.load())
    building = cpu_seconds(
        lambda: write_morning_report(saved, saved.load(), summary, [], Progress())
    )
    page = saved.folder / "report.html"
    size = format_bytes(page.stat().st_size)
    print(f"{summary.trials:,} trials: {size}, built in {building:.1f} s of CPU", end=" ")
    print(f"(reading the trials: {reading:.1f} s)")
    return page


def open_and_search(pages: list[Path]) -> None:
    with chromium() as browser:
        for path in pages:
            page = browser.new_page()
            session = page.context.new_cdp_session(page)
            session.send("Performance.enable")
            page.goto(path.as_uri())
            page.wait_for_selector(".trial")
            opened = renderer_seconds(session)
            page.fill("#filter-text", "twelve twelve wait")
            searched = renderer_seconds(session) - opened
            print(f"{path.parent.name}: {opened:.2f} s of CPU to open, {searched:.2f} s to search")


def renderer_seconds(session) -> float:
    metrics = session.send("Performance.getMetrics")["metrics"]
    return next(metric["value"] for metric in metrics if metric["name"] == "ProcessTime")


def leaderboard(results: Path) -> None:
    suites = [suite(50, dimensions=DIMENSIONS)]
    for day in range(500):
        arms = [arm(model=f"model-{day % 25}")]
        write(results, f"night-{day}", reasoned, day=day, arms=arms, suites=suites)
    reading = cpu_seconds(
        lambda: [len(r.load().trials) for r in listed_rounds(results, Progress())]
    )
    building = cpu_seconds(lambda: write_leaderboard(results, None, [], Progress()))
    print(f"500 rounds of 50 trials: built in {building:.1f} s of CPU (reading: {reading:.1f} s)")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        pages = [report(Path(folder, "small"), 10, 5), report(Path(folder, "large"), 1000, 50)]
        if CHROMIUM:
            open_and_search(pages)
        leaderboard(Path(folder, "many"))
