"""Hear a long handover, and then use door codes from its start, some of which were changed.

The user talks on whatever the model replies, so even one that calls no tool fills its window.
"""

from whybench.agents.tools import ToolError, tool
from whybench.agents.worlds.world import Errand, TaskResult, look_up, passage, quiet_passages

_DOORS = ("cellar", "garage", "kitchen", "laundry", "library", "office", "roof", "shed", "studio")
_CHAT = (
    ("This morning", "Just after lunch", "Late last night", "Earlier this week", "On my round"),
    ("the cleaner", "a driver", "the night porter", "one of the guests", "the new cook", "I"),
    ("counted", "asked about", "signed for", "put away", "could not find", "sent back"),
    ("{} clean towels", "{} boxes of soap", "{} folding chairs", "{} light bulbs", "{} cups"),
    ("by the front desk", "on the top floor", "near the lift", "at the back of the hall"),
)


class Handover(Errand):
    largest = 3

    def build(self) -> None:
        self.brief = (
            "I am handing the hotel over to you, in many messages. Reply to each with just 'OK' "
            "and I will send the next. Some give door codes, or change them. In the last I will "
            "name the doors to unlock, and I will not repeat their codes. Ready?"
        )
        doors = self.rng.shuffled(_DOORS)[: 3 * self.size]
        numbers = iter(self.rng.shuffled(range(1000, 10000)))
        self._codes = {door: next(numbers) for door in doors}
        given = [f"The {door} code is {code}." for door, code in self._codes.items()]
        changed = {door: next(numbers) for door in doors[: self.size]}
        self._codes |= changed
        facts = [given[start :: self.size] for start in range(self.size)]
        facts += [[f"The {door} code is now {code}."] for door, code in changed.items()]
        facts += [[]] * quiet_passages(self.size)
        self._wanted = sorted(doors[: 2 * self.size])
        self._unsaid = [passage(self, _CHAT, some) for some in facts]
        self._unsaid.append(
            f"That is all. Now unlock these doors, then call finish: {', '.join(self._wanted)}."
        )
        self._entered: dict[str, int] = {}

    def user_says(self) -> str | None:
        return self._unsaid.pop(0) if self._unsaid else None

    @tool("Enter a door's code. You get one try at each door.")
    def unlock(self, door: str, code: int) -> str:
        self._hear_it_out()
        door = look_up(door.lower().removesuffix(" door"), self._codes, "door")
        if door in self._entered:
            raise ToolError(f"the {door} door has had its one try.")
        self._entered[door] = code
        return f"The {door} door {'opens' if code == self._codes[door] else 'stays shut'}."

    @tool("End the task, once all of it is done.")
    def finish(self) -> str:
        self._hear_it_out()
        return super().finish()

    def _hear_it_out(self) -> None:
        if self._unsaid:
            raise ToolError("the handover is not over. Reply 'OK', with no call, to hear more.")

    def verdict(self) -> TaskResult:
        shut = [door for door in self._wanted if self._entered.get(door) != self._codes[door]]
        entered = ", ".join(f"{door} {code}" for door, code in self._entered.items())
        why = ", ".join(f"the {door} door needed {self._codes[door]}" for door in shut)
        return TaskResult(
            1 - len(shut) / len(self._wanted), entered or "none", why or "all are open"
        )
