"""Values and quantities as people read and write them."""

import json
import re
from collections.abc import Iterable, Sequence

UNSET = "default"  # what a user writes to leave a setting unset
# Text from a model, a server or a file must not steer the terminal, or the order of a page's text.
CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]")


def format_bytes(count: float) -> str:
    """Write a size in decimal units, as model hubs and disk makers count."""
    for unit, size in (("TB", 1e12), ("GB", 1e9)):
        if count >= size:
            return f"{count / size:.1f} {unit}"
    for unit, size in (("MB", 1e6), ("kB", 1e3)):
        if count >= size:
            return f"{count / size:.0f} {unit}"
    return f"{count:.0f} B"


def format_duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    minutes = round(seconds / 60)
    return f"{minutes} min" if minutes < 90 else f"{minutes // 60} h {minutes % 60} min"


def count(number: int, noun: str) -> str:
    """Count a noun: '1 test', '1,319 tests', '4 passes', '2 replies'."""
    if number == 1:
        return f"1 {noun}"
    if noun.endswith("y"):
        return f"{number:,} {noun[:-1]}ies"
    return f"{number:,} {noun}{'es' if noun.endswith('s') else 's'}"


def listed(names: Sequence[str], most: int = 5) -> str:
    """Join names: 'a', 'a and b', 'a, b, c, d, e and 7 more'."""
    *others, last = [*names[:most], f"{len(names) - most} more"] if names[most:] else names
    return one_line(f"{', '.join(others)} and {last}" if others else last)


def spell(value: object) -> str:
    """Write a value as a user would type it."""
    match value:
        case None:
            return UNSET
        case str() if value.isprintable():
            return value
        case float():
            return str(int(value)) if value.is_integer() else str(value)
        case str() | int() | list() | tuple() | dict():
            return json.dumps(value, ensure_ascii=False)
    return str(value)


def harmless(text: str) -> str:
    """Spell out control characters, but for tabs and line breaks."""
    return CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def one_line(text: str) -> str:
    """Spell out line breaks too, so that an id or a name cannot pass for a line of ours."""
    return harmless(text).replace("\n", "\\n")


def as_lines(lines: Iterable[str]) -> str:
    """Join lines, each of which stays one line whatever it holds."""
    return "\n".join(map(one_line, lines))


def whole_characters(text: str) -> str:
    """Join surrogate pairs, and replace lone halves, which could not be saved as UTF-8."""
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def cut_middle(text: str, longest: int, gap: str) -> str:
    """Keep a long text's two ends. `gap` stands between, and may format the characters cut."""
    if len(text) <= longest:
        return text
    half = longest // 2
    return text[:half] + gap.format(len(text) - 2 * half) + text[-half:]
