"""Suites as text and as JSON."""

import shlex
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from whybench.chat.prompts import prompt_for, targets_text, transcript
from whybench.records.settings import Protocol
from whybench.records.suite import Suite, Test
from whybench.reports.text import table
from whybench.store.frozen_suites import label
from whybench.units import as_lines, count

MAX_TESTS_SHOWN = 10
MAX_PROMPT_LINES = 20


def suite_facts(suite: Suite) -> dict[str, object]:
    """Return all but the tests and examples themselves."""
    facts = suite.model_dump(mode="json", exclude={"tests", "examples"})
    return facts | {"test_count": len(suite.tests), "dimensions": _dimensions(suite)}


def suite_text(suite: Suite) -> str:
    shown = suite.tests[:MAX_TESTS_SHOWN]
    rows = [
        [_brief(t.id, 24), _scorer_text(t), _brief(_input_text(t), 48), _brief(_target_text(t), 32)]
        for t in shown
    ]
    lines = [as_lines(_heading(suite)), "", table(["id", "scorer", "input", "target"], rows)]
    if hidden := len(suite.tests) - len(shown):
        lines.append(f"and {hidden:,} more (--json lists them all)")
    if shown[0].input:
        prompt = transcript(shown[0], prompt_for(shown[0], Protocol())).splitlines()
        cut = ["…"] if len(prompt) > MAX_PROMPT_LINES else []
        quoted = [f"  {_cut(line, 400)}".rstrip() for line in prompt[:MAX_PROMPT_LINES] + cut]
        lines += ["", "The first prompt:", *quoted]
    return "\n".join(lines)


def suites_text(suites: Sequence[tuple[str, str, Suite]], benchmarks: Iterable[str]) -> str:
    rows = [
        [name, kind, suite.version or "", f"{len(suite.tests):,}", ", ".join(_dimensions(suite))]
        for name, kind, suite in suites
    ]
    listing = table(["suite", "kind", "version", "tests", "dimensions"], rows)
    return f"{listing}\n\nFetched from the hub by name: {', '.join(benchmarks)}."


def frozen_facts(suite: Suite, path: Path, is_new: bool) -> dict[str, object]:
    return {"suite": label(suite), "snapshot": str(path), "new": is_new, **suite_facts(suite)}


def frozen_text(suite: Suite, path: Path, is_new: bool) -> str:
    state = "is now frozen" if is_new else "was already frozen"
    advice = (
        "It holds private text, so do not publish it." if suite.private else "Commit that file."
    )
    return (
        f"{label(suite)} ({count(len(suite.tests), 'test')}) {state}, in {path}.\n"
        f"{advice} To run it:  whybench round --suite {shlex.quote(label(suite))}"
    )


def _heading(suite: Suite) -> Iterator[str]:
    version = f", version {suite.version}" if suite.version else ""
    examples = f" and {count(len(suite.examples), 'example')}" if suite.examples else ""
    yield f"{suite.name}{version}: {count(len(suite.tests), 'test')}{examples}"
    varied = sum(bool(test.variants) for test in suite.tests)
    facts = {
        "Credit": suite.credit,
        "Source": suite.source,
        "Date": suite.date,
        "Private": suite.private and "its text stays out of reports, exports and alerts",
        "Canary": suite.canary,
        "Variants": varied and f"declared by {count(varied, 'test')}",
        "Scorers": _tally(map(_scorer_text, suite.tests)),
        "Tags": _cut(_tally(tag for test in suite.tests for tag in test.tags), 400),
        "Dimensions": _dimensions(suite) and _tally(t.dimension or "none" for t in suite.tests),
        "Hashes": f"prompts {suite.prompts_sha256[:12]}, scoring {suite.scoring_sha256[:12]}",
    }
    yield from (f"  {name:<12}{fact}" for name, fact in facts.items() if fact)


def _dimensions(suite: Suite) -> list[str]:
    return list(dict.fromkeys(test.dimension for test in suite.tests if test.dimension))


def _tally(names: Iterable[str]) -> str:
    return ", ".join(f"{name} ({times:,})" for name, times in Counter(names).most_common())


def _input_text(test: Test) -> str:
    if test.haystack and test.haystack.tokens:
        return f"({test.haystack.kind}, {test.haystack.tokens:,} tokens)"
    if test.haystack:
        return f"({test.haystack.kind}, filling {test.haystack.share:.0%} of the window)"
    return test.input or (f"(a task in {test.task.world})" if test.task else "")


def _scorer_text(test: Test) -> str:
    return count(1 + len(test.turns), "turn") if test.turns else test.scorer


def _target_text(test: Test) -> str:
    if test.checks and not test.turns:
        return f"({', '.join(check.scorer for check in test.checks)})"
    return targets_text(test) or (f"({', '.join(test.options)})" if test.options else "")


def _brief(text: str, width: int) -> str:
    return _cut(" ".join(text.split()), width)


def _cut(text: str, width: int) -> str:
    return text if len(text) <= width else f"{text[: width - 1]}…"
