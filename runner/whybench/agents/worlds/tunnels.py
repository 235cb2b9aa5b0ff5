"""Walk a one-way tunnel, keeping a count of coins and the words for the gates at its far end."""

from whybench.agents.tools import ToolError, tool
from whybench.agents.worlds.world import TaskResult, World, look_up, passage, quiet_passages

_GATES = ("amber", "bronze", "copper", "ivory", "jade", "silver")
_SYLLABLES = ("ba", "dor", "fen", "ki", "lum", "mo", "nar", "pel", "ru", "tiv", "vo", "zan")
_SCENERY = (
    ("To your left", "High above you", "Under a low arch", "Beside the path", "In the far corner"),
    ("you can make out", "your lamp picks out", "someone has left", "the dust half hides"),
    ("{} broken jars", "{} rusty nails", "{} wooden props", "{} empty sacks", "{} flat stones"),
    ("near a pool of still water", "along a crack in the rock", "where the roof has come down"),
)


class Tunnels(World):
    largest = 3
    needs_answer = True

    def build(self) -> None:
        self.brief = (
            "Walk to the end of a tunnel, one chamber at a time. There is no way back. Signs on "
            "the way give the words that open the gates at the end. You start with no coins, and "
            "find and lose some as you go. At the end, open every gate, then give finish the "
            "number of coins that you hold."
        )
        self._words = {
            gate: "".join(self.rng.shuffled(_SYLLABLES)[:3])
            for gate in self.rng.shuffled(_GATES)[: 2 * self.size]
        }
        signs = [f"The word for the {gate} gate is {word}." for gate, word in self._words.items()]
        self._coins = 0
        self._ahead = []
        for number in range(1, len(signs) + quiet_passages(self.size) + 1):
            facts = signs[number - 1 : number] + ([self._find(number)] if number % 3 == 1 else [])
            self._ahead.append(f"Chamber {number}. {passage(self, _SCENERY, facts)}")
        self._ahead.append(f"The tunnel ends at these gates: {', '.join(sorted(self._words))}.")
        self._spoken: dict[str, str] = {}
        self._counted: int | None = None

    def _find(self, chamber: int) -> str:
        coins = self.rng.between(11, 49)
        lost = coins < self._coins and self.rng.between(0, 1)
        self._coins += -coins if lost else coins
        return f"In chamber {chamber} you {'lose' if lost else 'find'} {coins} coins."

    @tool("Go on to the next chamber, and look round it.")
    def walk_on(self) -> str:
        if not self._ahead:
            raise ToolError(f"the tunnel has ended. The gates: {', '.join(sorted(self._words))}.")
        return self._ahead.pop(0)

    @tool("Say a word to a gate at the end of the tunnel. You get one try at each gate.")
    def open_gate(self, gate: str, word: str) -> str:
        self._reach_the_end()
        gate = look_up(gate.lower().removesuffix(" gate"), self._words, "gate")
        if gate in self._spoken:
            raise ToolError(f"the {gate} gate has had its one try.")
        self._spoken[gate] = word.lower()
        return f"The {gate} gate {'opens' if word.lower() == self._words[gate] else 'stays shut'}."

    @tool("End the task, giving the number of coins that you hold.")
    def finish(self, coins: int) -> str:
        self._reach_the_end()
        self._counted, self.over = coins, True
        return "Finished."

    def _reach_the_end(self) -> None:
        if self._ahead:
            raise ToolError("you have not reached the end of the tunnel.")

    def verdict(self) -> TaskResult:
        faults = [
            f"the {gate} gate needed '{word}'"
            for gate, word in self._words.items()
            if self._spoken.get(gate) != word
        ]
        answer = f"{len(self._words) - len(faults)} gates opened, {self._counted} coins"
        if self._counted != self._coins:
            faults.append(f"there were {self._coins} coins")
        score = 1 - len(faults) / (len(self._words) + 1)
        return TaskResult(
            score, answer, ", ".join(faults) or "every gate is open, and the count right"
        )
