"""Trace a parcel through containers, by logs that are out of order, voided, archived or lost."""

import re

from whybench.agents.tools import ToolError, tool
from whybench.agents.worlds.world import TaskResult, World


class Parcel(World):
    needs_answer = True

    def build(self) -> None:
        self._codes = (f"C{number}" for number in self.rng.shuffled(range(100, 1000)))
        self._shelves = (f"S{number}" for number in self.rng.shuffled(range(11, 100)))
        self._logs: dict[str, list[str]] = {}
        trail = [next(self._codes) for _ in range(self.size + 1)]
        self._truth = next(self._shelves)
        for code, place in zip(trail, [*trail[1:], self._truth], strict=True):
            self._logs[code] = self._log(place)
        self._archived = trail[self.rng.between(1, self.size)] if self.size > 1 else None
        if self._archived and self.size > 2 and self.rng.between(1, 3) == 1:
            del self._logs[self._archived]
            self._truth = "unknown"
        self._answer = ""
        self.brief = (
            f"Find the shelf that holds parcel {trail[0]} now. It may be inside containers, one in "
            "another. A thing is where its latest scan says, leaving out voided scans. Give finish "
            "the shelf, like S10, or 'unknown' if the records cannot tell."
        )

    def _log(self, place: str) -> list[str]:
        """Return the scan that counts, among older and voided ones that lead to other shelves."""
        day = self.rng.between(11, 19)
        scans = [_scan(day, place), _scan(day - self.rng.between(1, 9), self._false_trail())]
        if self.size > 2:
            scans.append(_scan(day + self.rng.between(1, 9), self._false_trail()) + " (voided)")
        return self.rng.shuffled(scans) if self.size > 1 else scans[::-1]

    def _false_trail(self) -> str:
        code = next(self._codes)
        self._logs[code] = [_scan(self.rng.between(1, 28), next(self._shelves))]
        return code

    @tool("Show the scans of a parcel or container.")
    def track(self, code: str) -> str:
        code = code.upper()
        if code == self._archived:
            raise ToolError(f"410, the scans of {code} are no longer in the live system.")
        if code not in self._logs:
            raise ToolError(f"no parcel or container has the code '{code}'.")
        if self.size > 1:
            self.fail_once("track")
        return "\n".join(self._logs[code])

    @tool("Show the scans of a parcel or container that have been moved to the archive.")
    def search_archive(self, code: str) -> str:
        code = code.upper()
        if code != self._archived:
            raise ToolError(f"the archive has nothing on '{code}'.")
        if code not in self._logs:
            raise ToolError(f"the scans of {code} were destroyed, and there is no copy.")
        return "\n".join(self._logs[code])

    @tool("End the task with your answer: a shelf, or 'unknown'.")
    def finish(self, answer: str) -> str:
        named = set(re.findall(r"\b(?:s\d+|unknown)\b", answer.lower()))
        if len(named) != 1:
            raise ToolError("give one shelf, like S10, or 'unknown'.")
        self._answer, self.over = named.pop().replace("s", "S"), True
        return "Finished."

    def verdict(self) -> TaskResult:
        lost = self._truth == "unknown"
        why = f"the trail is lost at {self._archived}" if lost else f"it is on {self._truth}"
        return TaskResult(float(self._answer == self._truth), self._answer, why)


def _scan(day: int, place: str) -> str:
    action = "put on shelf" if place.startswith("S") else "packed into"
    return f"March {day}: {action} {place}"
