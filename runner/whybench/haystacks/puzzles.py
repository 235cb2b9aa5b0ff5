"""The kinds of question. Each one's answer depends on its seed alone, never on the length."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

from whybench.dice import Rng
from whybench.haystacks.prose import SITES

_ROOMS = "archive boathouse cellar forge garage kitchen laundry loft office pantry shed stable"
_GOODS = "barley cement coal flour gravel lime oats rice salt sand sugar wool"
_MONTHS = "January February March April May June July August September October November December"
_JUST_THE_NUMBER = "Reply with just the number."


class Puzzle(NamedTuple):
    key: str  # the sentence that lies at the test's depth
    scattered: list[str]  # the rest of the evidence, and the closest look-alikes
    lookalikes: list[str]  # a supply for the filler: a longer prompt holds more of them
    question: str
    target: str
    scorer: str = "number"


class _PuzzleSubject(NamedTuple):
    thing: str
    site: str

    def __str__(self) -> str:
        return f"the {self.thing} at {self.site}"


def _fact(dice: Rng) -> Puzzle:
    """One door's code, among those of its neighbours."""
    doors, codes, facts = _door_codes(dice)
    # Worded as the absent kind is, so that the question gives away neither.
    question = (
        f"What is the door code for {doors[0]}? "
        "Reply with just the number, or NOT STATED if the notes do not give it."
    )
    return Puzzle(facts[0], facts[1:3], facts[3:], question, str(codes[0]))


def _absent(dice: Rng) -> Puzzle:
    """The same question, without the one sentence that answers it."""
    puzzle = _fact(dice)
    nearest, *others = puzzle.scattered
    return puzzle._replace(key=nearest, scattered=others, target="not stated", scorer="contains")


def _facts(dice: Rng) -> Puzzle:
    """The codes of three doors."""
    doors, codes, facts = _door_codes(dice)
    question = (
        f"What are the door codes for {doors[0]}, {doors[3]} and {doors[4]}? "
        "Reply with just the three numbers, in that order."
    )
    in_order = rf"\b{codes[0]}\b\D+(?:\d\D+)?{codes[3]}\b\D+(?:\d\D+)?{codes[4]}\b"  # or a list
    return Puzzle(facts[0], facts[1:5], facts[5:], question, in_order, "regex")


def _latest(dice: Rng) -> Puzzle:
    """The last of five dated changes, which the notes give out of order."""
    door, *others = _subjects(dice, _ROOMS)
    codes = _codes(dice, 5 + len(others))
    days = sorted(dice.distinct(5, 0, 299), reverse=True)
    days += [dice.between(0, 335) for _ in others]
    changes = [
        f"On {_date(day)}, the door code for {subject} was changed to {code}."
        for subject, day, code in zip([door] * 5 + others, days, codes, strict=True)
    ]
    question = (
        "The notes are not in date order. "
        f"What is the door code for {door} after its most recent change? {_JUST_THE_NUMBER}"
    )
    return Puzzle(changes[0], changes[1:7], changes[7:], question, str(codes[0]))


def _chain(dice: Rng) -> Puzzle:
    """From a crate to its barge, to the barge's mooring, to the code of the gate there."""
    count = len(SITES)
    crates, barges = dice.distinct(count, 1000, 9999), dice.distinct(count, 100, 999)
    codes = _codes(dice, count)
    links = []
    for crate, barge, site, code in zip(crates, barges, dice.shuffled(SITES), codes, strict=True):
        links += [
            f"Crate C{crate} is aboard barge B{barge}.",
            f"Barge B{barge} is moored at {site}.",
            f"The gate code at {site} is {code}.",
        ]
    question = (
        f"What is the gate code at the place where the barge with crate C{crates[0]} is moored? "
        + _JUST_THE_NUMBER
    )
    return Puzzle(links[0], links[1:9], dice.shuffled(links[9:]), question, str(codes[0]))


def _total(dice: Rng) -> Puzzle:
    """The sum of five deliveries, beside an order that never came."""
    stock, *others = _subjects(dice, _GOODS)
    sacks = dice.distinct(5, 11, 99) + [dice.between(11, 99) for _ in others]
    days = dice.distinct(5, 0, 335) + [dice.between(0, 335) for _ in others]
    deliveries = [
        f"On {_date(day)}, {count} sacks of {subject.thing} were delivered to {subject.site}."
        for subject, day, count in zip([stock] * 5 + others, days, sacks, strict=True)
    ]
    cancelled = (
        f"An order of {dice.between(11, 99)} sacks of {stock.thing} for {stock.site} "
        "was cancelled before it was sent."
    )
    question = (
        f"How many sacks of {stock.thing} were delivered to {stock.site} in all? "
        "End your reply with 'Answer:' and the number."
    )
    scattered = [*deliveries[1:7], cancelled]
    return Puzzle(deliveries[0], scattered, deliveries[7:], question, str(sum(sacks[:5])))


KINDS: dict[str, Callable[[Rng], Puzzle]] = {
    "fact": _fact,
    "facts": _facts,
    "latest": _latest,
    "chain": _chain,
    "total": _total,
    "absent": _absent,
}


def _subjects(dice: Rng, things: str) -> list[_PuzzleSubject]:
    """Every thing at every site. The second has the first one's site, and the third its thing."""
    first, *rest = dice.shuffled(_PuzzleSubject(*pair) for pair in product(things.split(), SITES))
    same_site = next(subject for subject in rest if subject.site == first.site)
    same_thing = next(subject for subject in rest if subject.thing == first.thing)
    return list(dict.fromkeys([first, same_site, same_thing, *rest]))


def _door_codes(dice: Rng) -> tuple[list[_PuzzleSubject], list[int], list[str]]:
    doors = _subjects(dice, _ROOMS)
    codes = _codes(dice, len(doors))
    facts = [f"The door code for {d} is {code}." for d, code in zip(doors, codes, strict=True)]
    return doors, codes, facts


def _codes(dice: Rng, count: int) -> list[int]:
    return dice.distinct(count, 10_000, 99_999)


def _date(day: int) -> str:
    """A day from 0 to 335, in a year whose months are all cut to 28 days."""
    return f"{day % 28 + 1} {_MONTHS.split()[day // 28]} 2019"
