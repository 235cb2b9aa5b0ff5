"""The child of time_limit.py: one JSON request a line, until standard input closes.

It is run as a script, and each job imports what it needs, to stay small.
"""

import json
import math
import re
import signal
import sys
from collections.abc import Callable
from typing import Any

IMPORT_ALLOWANCE_S = 30
SIGNIFICANT_DIGITS = 6


def search(pattern: str, text: str) -> tuple[int, int] | None:
    found = re.search(pattern, text)
    return found.span() if found else None


def schema_breach(schema: Any, value: Any) -> str | None:
    from jsonschema import Draft202012Validator, exceptions, validators
    from referencing import Registry

    kind = validators.validator_for(schema, default=Draft202012Validator)
    # Given a registry of its own, the validator fetches no remote reference.
    error = exceptions.best_match(kind(schema, registry=Registry()).iter_errors(value))
    return f"{error.json_path}: {error.message[:200]}" if error else None


def same_maths(target: str, answer: str) -> bool | None:
    """Compare, or give None for an unreadable answer. The library's limits go by the clock."""
    from math_verify import LatexExtractionConfig, parse, verify

    wanted, given = (
        parse(
            f"\\boxed{{{text}}}",
            [LatexExtractionConfig(boxed_match_priority=0)],
            extraction_mode="first_match",
            parsing_timeout=None,
        )
        for text in (target, answer)
    )
    if all(isinstance(reading, str) for reading in wanted):
        raise ValueError(f"the target {target[:80]!r} cannot be read as mathematics")
    if all(isinstance(reading, str) for reading in given):
        return None
    places = SIGNIFICANT_DIGITS
    if getattr(wanted[0], "is_number", False) and wanted[0].is_finite:
        # The library rounds to decimal places, by which all small numbers would be equal.
        size = abs(complex(wanted[0])) or 1e-12
        places += max(0, -math.ceil(math.log10(min(size, 1))))
    return bool(verify(wanted, given, float_rounding=places, timeout_seconds=None))


def language(text: str) -> str | None:
    """Return the ISO 639-1 code of the likeliest language, or None if the text has no words."""
    from langdetect import DetectorFactory, LangDetectException, detect

    DetectorFactory.seed = 0  # it samples the text
    try:
        return str(detect(text)).partition("-")[0]
    except LangDetectException:
        return None


JOBS: dict[str, Callable[..., Any]] = {
    job.__name__: job for job in (search, schema_breach, same_maths, language)
}
LIBRARIES = {"schema_breach": "jsonschema", "same_maths": "math_verify"}


def serve() -> None:
    results, sys.stdout = sys.stdout, sys.stderr
    for line in sys.stdin:
        try:
            job, arguments, limit_s = json.loads(line)
            signal.setitimer(signal.ITIMER_PROF, IMPORT_ALLOWANCE_S)
            __import__(LIBRARIES.get(job, "re"))
            signal.setitimer(signal.ITIMER_PROF, limit_s)
            result = [JOBS[job](*arguments), None]
        except Exception as error:
            result = [None, str(error)[:300] or type(error).__name__]
        signal.setitimer(signal.ITIMER_PROF, 0)
        print(json.dumps(result), file=results, flush=True)


if __name__ == "__main__":
    serve()
