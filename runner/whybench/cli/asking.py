"""Asks a person for their grades, one reply at a time."""

import sys
from collections.abc import Sequence
from pathlib import Path

from whybench.cli.output import say
from whybench.errors import BadInput, Interrupted
from whybench.reports.terminal.grading import blind_parts
from whybench.reports.terminal.trials import parts_text
from whybench.scoring.person import DistinctReply, read_points
from whybench.store.grades import append_grade, by_trial, read_grades
from whybench.units import count, one_line
from whybench.workflows.grade import grade_of

KEYS = "Enter skips, b goes back, q stops and saves a round."
GO_ON = "Run the same command to go on."


def ask_for_grades(replies: Sequence[DistinctReply], unfinished: Path) -> int:
    """Append each grade to `unfinished` as it is given. Return the number of replies left."""
    graded = by_trial(read_grades(unfinished)).keys()
    left = {at for at, r in enumerate(replies) if any(t.key not in graded for t in r.trials)}
    done = len(replies) - len(left)
    _tell(
        f"{count(len(left), 'reply')} to grade{f', after your {done:,} so far' * bool(done)}. "
        "Their arms and earlier grades are hidden.\n"
        "Type the points, then a note if you like. Each grade is saved at once."
    )
    at = min(left, default=len(replies))
    try:
        while at < len(replies):
            reply = replies[at]
            _tell(one_line(f"Reply {at + 1} of {len(replies)}, to test {reply.name}"), gap=True)
            _tell(parts_text(part for parts in blind_parts(reply).values() for part in parts))
            match _answer_to(reply):
                case "q":
                    break
                case "b":
                    at = max(at - 1, 0)
                    continue
                case (score, note):
                    append_grade(unfinished, grade_of(reply, score, note))
                    left.discard(at)
            at = next(
                (later for later in range(at + 1, len(replies)) if later in left), len(replies)
            )
    except KeyboardInterrupt:
        _tell("")
        raise Interrupted("Interrupted.", f"Every grade that you gave is kept. {GO_ON}") from None
    return len(left)


def _answer_to(reply: DistinctReply) -> str | tuple[float, str]:
    """Return a score and a note, or the key that was typed. The end of the input is q."""
    _tell(KEYS, gap=True)
    while True:
        print(f"Points, 0 to {reply.test.points:g}: ", end="", file=sys.stderr, flush=True)
        line = sys.stdin.buffer.readline().decode(sys.stdin.encoding, "replace") or "q"
        if (key := line.strip().lower()) in ("", "b", "q"):
            return key
        points, *note = line.split(maxsplit=1)
        try:
            if "".join(note).startswith(("/", "%")):  # or "3 / 4" would be 3 points and a note
                raise BadInput("A share has no spaces.", "Write it like 15/20 or 75%.")
            return read_points(points, reply.test.points), "".join(note)
        except BadInput as error:
            _tell(f"{error.cause} {error.remedy}")


def _tell(text: str, *, gap: bool = False) -> None:
    say("\n" * gap + text, sys.stderr)
