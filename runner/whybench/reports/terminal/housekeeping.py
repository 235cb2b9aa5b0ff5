"""What `status` and `cache` print."""

from collections.abc import Iterator, Sequence

from whybench.records.cache_entry import CacheEntry
from whybench.reports.text import table
from whybench.store.running import RunningJob
from whybench.units import as_lines, format_bytes, format_duration, listed

TIME = "%Y-%m-%d %H:%M"


def status_text(jobs: Sequence[RunningJob]) -> str:
    texts = (as_lines(_job_lines(job)) for job in jobs)
    return "\n\n".join(texts) or "whybench is not running anything on this host."


def _job_lines(job: RunningJob) -> Iterator[str]:
    title = " ".join(filter(None, [job.command, job.round or job.name]))
    yield f"{title}: started {job.started:{TIME}}, process {job.pid}"
    if job.planned is not None:
        yield f"  Progress:   {job.done:,} of {job.planned:,} done"
    elif job.command == "round" and not job.round:
        yield "  Progress:   being prepared; no test has run yet"
    if step := job.describe_step():
        yield f"  Now:        {step}"
    left = "not known" if job.seconds_left is None else f"about {format_duration(job.seconds_left)}"
    yield f"  Time left:  {left}"
    if job.results:
        yield f"  Results:    {job.results}"


def cache_text(entries: Sequence[CacheEntry], folder: str) -> str:
    if not entries:
        return f"The cache in {folder} holds no engines or built models."
    total = format_bytes(sum(entry.size_bytes for entry in entries))
    lines = [f"{total} in {folder}. Downloaded models are in Hugging Face's cache, and not here."]
    if not all(entry.is_spared for entry in entries):
        lines.append("To remove what is not pinned or in use: whybench cache prune [NAME]")
    return f"{cache_table(entries)}\n\n{as_lines(lines)}"


def cache_table(entries: Sequence[CacheEntry]) -> str:
    rows = [
        [
            entry.name,
            entry.kind,
            format_bytes(entry.size_bytes),
            f"{entry.last_used:{TIME}}" if entry.last_used else "unknown",
            why_spared(entry),
        ]
        for entry in entries
    ]
    kept = "Kept because" * any(entry.is_spared for entry in entries)
    return table(["Name", "Kind", "Size", "Last used", kept], rows)


def why_spared(entry: CacheEntry) -> str:
    pinned = f"pinned by {listed(entry.pinned_by, 2)}" if entry.pinned_by else ""
    return " and ".join(filter(None, ["in use" * entry.in_use, pinned]))


def pruned_text(removed: Sequence[CacheEntry], spared: Sequence[CacheEntry], freed: int) -> str:
    lines = [f"Kept {entry.name}: it is {why_spared(entry)}." for entry in spared]
    if not removed:
        return as_lines([*lines, "There is nothing to remove."])
    names = listed([entry.name for entry in removed])
    return as_lines([*lines, f"Removed {names}. That freed {format_bytes(freed)}."])
