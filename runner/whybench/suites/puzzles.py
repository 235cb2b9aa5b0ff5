"""The puzzles that are hidden in a haystack: their facts, lookalikes and questions."""

from collections.abc import Callable
from itertools import product
from typing import NamedTuple

from whybench.rng import Rng
from whybench.suites.filler import SITES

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


class _ThingAtSite(NamedTuple):
    thing: str
    site: str

    def __str__(self) -> str:
        return f"the {self.thing} at {self.site}"


def _fact(rng: Rng) -> Puzzle:
    """Return one door's code, among those of its neighbours."""
    doors, codes, facts = _door_codes(rng)
    # Worded as the absent kind is, so that the question gives away neither.
    question = (
        f"What is the door code for {doors[0]}? "
        "Reply with just the number, or NOT STATED if the notes do not give it."
    )
    return Puzzle(facts[0], facts[1:3], facts[3:], question, str(codes[0]))


def _absent(rng: Rng) -> Puzzle:
    """Return the same question, without the one sentence that answers it."""
    puzzle = _fact(rng)
    nearest, *others = puzzle.scattered
    return puzzle._replace(key=nearest, scattered=others, target="not stated", scorer="contains")


def _facts(rng: Rng) -> Puzzle:
    """Return the codes of three doors."""
    doors, codes, facts = _door_codes(rng)
    question = (
        f"What are the door codes for {doors[0]}, {doors[3]} and {doors[4]}? "
        "Reply with just the three numbers, in that order."
    )
    in_order = rf"\b{codes[0]}\b\D+(?:\d\D+)?{codes[3]}\b\D+(?:\d\D+)?{codes[4]}\b"  # or a list
    return Puzzle(facts[0], facts[1:5], facts[5:], question, in_order, "regex")


def _latest(rng: Rng) -> Puzzle:
    """Return the last of five dated changes, which the notes give out of order."""
    door, *others = _things_at_sites(rng, _ROOMS)
    codes = _codes(rng, 5 + len(others))
    days = sorted(rng.distinct(5, 0, 299), reverse=True)
    days += [rng.between(0, 335) for _ in others]
    changes = [
        f"On {_date(day)}, the door code for {each} was changed to {code}."
        for each, day, code in zip([door] * 5 + others, days, codes, strict=True)
    ]
    question = (
        "The notes are not in date order. "
        f"What is the door code for {door} after its most recent change? {_JUST_THE_NUMBER}"
    )
    return Puzzle(changes[0], changes[1:7], changes[7:], question, str(codes[0]))


def _chain(rng: Rng) -> Puzzle:
    """Ask from a crate to its barge, to the barge's mooring, to the code of the gate there."""
    count = len(SITES)
    crates, barges = rng.distinct(count, 1000, 9999), rng.distinct(count, 100, 999)
    codes = _codes(rng, count)
    links = []
    for crate, barge, site, code in zip(crates, barges, rng.shuffled(SITES), codes, strict=True):
        links += [
            f"Crate C{crate} is aboard barge B{barge}.",
            f"Barge B{barge} is moored at {site}.",
            f"The gate code at {site} is {code}.",
        ]
    question = (
        f"What is the gate code at the place where the barge with crate C{crates[0]} is moored? "
        + _JUST_THE_NUMBER
    )
    return Puzzle(links[0], links[1:9], rng.shuffled(links[9:]), question, str(codes[0]))


def _total(rng: Rng) -> Puzzle:
    """Return the sum of five deliveries, beside an order that never came."""
    stock, *others = _things_at_sites(rng, _GOODS)
    sacks = rng.distinct(5, 11, 99) + [rng.between(11, 99) for _ in others]
    days = rng.distinct(5, 0, 335) + [rng.between(0, 335) for _ in others]
    deliveries = [
        f"On {_date(day)}, {count} sacks of {each.thing} were delivered to {each.site}."
        for each, day, count in zip([stock] * 5 + others, days, sacks, strict=True)
    ]
    cancelled = (
        f"An order of {rng.between(11, 99)} sacks of {stock.thing} for {stock.site} "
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


def _things_at_sites(rng: Rng, things: str) -> list[_ThingAtSite]:
    """List every thing at every site. The second has the first's site, and the third its thing."""
    first, *rest = rng.shuffled(_ThingAtSite(*pair) for pair in product(things.split(), SITES))
    same_site = next(each for each in rest if each.site == first.site)
    same_thing = next(each for each in rest if each.thing == first.thing)
    return list(dict.fromkeys([first, same_site, same_thing, *rest]))


def _door_codes(rng: Rng) -> tuple[list[_ThingAtSite], list[int], list[str]]:
    doors = _things_at_sites(rng, _ROOMS)
    codes = _codes(rng, len(doors))
    facts = [f"The door code for {d} is {code}." for d, code in zip(doors, codes, strict=True)]
    return doors, codes, facts


def _codes(rng: Rng, count: int) -> list[int]:
    return rng.distinct(count, 10_000, 99_999)


def _date(day: int) -> str:
    """Return a day from 0 to 335, in a year whose months are all cut to 28 days."""
    return f"{day % 28 + 1} {_MONTHS.split()[day // 28]} 2019"
