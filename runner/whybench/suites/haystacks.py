"""Haystacks: long prompts, generated from a seed to the size of a model's window."""

import re
from collections.abc import Callable
from functools import partial
from itertools import product
from typing import NamedTuple

from whybench.errors import BadInput, BadTest, suggest
from whybench.records.suite import Test
from whybench.rng import Rng

_ROOMS = "archive boathouse cellar forge garage kitchen laundry loft office pantry shed stable"
_GOODS = "barley cement coal flour gravel lime oats rice salt sand sugar wool"
_MONTHS = "January February March April May June July August September October November December"
_JUST_THE_NUMBER = "Reply with just the number."
FILLER = "filler"  # the kind with no question, for tests of speed
MAX_TOKENS = 2**21
_OPENING = "Read these notes from a canal company, then answer the question that follows them."
_GO_ON = "Write a long story about a canal."
_SENTENCES_PER_NOTE = (4, 6, 3, 5, 7)
_LOOKALIKE_SHARE = 0.1  # of the filler's sentences
_TOKENS_PER_SENTENCE = 18  # a first guess, which the engine's count then corrects
_MAX_COUNTS = 6
_PREFIXES = (
    "Alder Amber Ash Barley Birch Bramble Cedar Chalk Clover Copper Elder Fern Flint Hazel Heron "
    "Holly Iron Juniper Lark Linden Maple Marsh Otter Pebble Raven Reed Rowan Slate Thistle Willow"
)
_SUFFIXES = (
    "Bank Basin Bend Bridge Cross Dock Ferry Field Ford Green Haven Hill Junction Landing Lock "
    "Meadow Mill Quay Weir Wharf"
)
SITES = [f"{prefix} {suffix}" for prefix in _PREFIXES.split() for suffix in _SUFFIXES.split()]
_PHRASES = {
    "who": "the foreman, the night watch, a surveyor, the lock keeper, an apprentice, the clerk, "
    "the carpenter, a visiting engineer, the cook, the painters, the harbour master, a diver, "
    "the electrician, two volunteers, the gardener, an inspector, the morning crew, a neighbour",
    "thing": "the footbridge, the hand crane, the towpath fence, the sluice, the weighing scale, "
    "the notice board, the slipway, the water tank, the old stove, the signal lamp, the gutter, "
    "the winch, the flagpole, the ladder, the mooring rail, the skylight, the clock, the bench",
    "did": "repainted, inspected, measured, cleaned, photographed, repaired, sketched, tested, "
    "covered, fenced off, asked about, complained about, spent an hour on, took another look at",
    "state": "in good order, badly rusted, slightly loose, older than anyone thought, sound, "
    "covered in moss, worn but usable, cracked along one side, damp, due for replacement",
    "when": "before dawn, after lunch, late in the evening, during the weekly round, at dusk, "
    "early in the week, between shifts, on market day, just before closing, over the holiday",
    "weather": "thick fog, a hard frost, steady rain, a gusty wind, the heat, a hailstorm, "
    "high water, a light snowfall, a long dry spell, thunder, sleet",
    "work": "the dredging, the stock check, the roof repairs, the safety drill, the hedge cutting, "
    "the spring cleaning, the survey, the rewiring, the open day, the training course",
    "outcome": "nobody objected, the matter was left open, a report will follow, "
    "the cost is still unclear, opinions were divided, it made little difference, "
    "the head office was told, everyone seemed relieved, more help may be needed",
    "animal": "a kingfisher, a family of swans, a stray cat, a fox, a pair of ducks, an owl, "
    "a hedgehog, a runaway goat, a swarm of bees",
}
_CHOICES = {slot: phrases.split(", ") for slot, phrases in _PHRASES.items()} | {"site": SITES}
_SENTENCES = (
    "<when>, <who> <did> <thing> at <site>.",
    "<who> <did> <thing> and found it <state>.",
    "<weather> held up <work> at <site>, but <outcome>.",
    "according to <who>, <thing> is <state>.",
    "<animal> was seen near <thing> <when>.",
    "<work> will resume <when>, unless <weather> prevents it.",
    "there was talk of moving <work> to <site>, and <outcome>.",
    "despite <weather>, <who> walked over from <site> to discuss <work>.",
    "is <thing> really <state>? <who> doubts it.",
    "<who> wrote to say that <work> had gone well, although <thing> was <state>.",
    "visitors to <site> often remark that <thing> looks <state>.",
    "<work> ended <when>; <outcome>.",
    "while waiting for news of <work>, <who> <did> <thing>.",
    "nothing has been heard from <site> about <work>.",
    "<who> blamed <weather> for the condition of <thing>, and <outcome>.",
    "<when>, <animal> interrupted <work> for several minutes.",
)
_SLOT = re.compile(r"<(\w+)>")
_SENTENCE_START = re.compile(r"^\w|(?<=\? )\w")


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


def check_haystack(test: Test) -> None:
    """Raise BadTest if the test has a haystack that cannot be filled."""
    if (haystack := test.haystack) is None:
        return
    if (kind := haystack.kind) not in (kinds := [*KINDS, FILLER]):
        raise BadTest(f"there is no haystack {kind!r}.", suggest(kind.lower(), kinds))
    if kind == FILLER and test.measure != "speed":
        remedy = "Add 'measure: speed', or change its kind."
        raise BadTest("filler asks nothing that could be scored.", remedy)
    if (haystack.tokens or 0) > MAX_TOKENS:
        remedy = f"Give a length from 1 to {MAX_TOKENS:,}."
        raise BadTest(f"the haystack has {haystack.tokens:,} tokens.", remedy)


def fill(test: Test, window: int, count_tokens: Callable[[str], int]) -> Test:
    """Return the test with its prompt and target. One without a haystack is returned as it is.

    The prompt takes at most `share` of what the window has left after the test's `max_tokens`.
    A length in `tokens` heeds no window: where it does not fit, its trials overflow.
    """
    if (haystack := test.haystack) is None:
        return test
    prompt: Callable[[int], str]
    if haystack.kind == FILLER:
        prompt = partial(_plain_filler, haystack.seed)
    else:
        rng = Rng(haystack.seed)
        puzzle = KINDS[haystack.kind](rng)
        prompt = _DailyNotes(puzzle, haystack.depth, rng).prompt
        test = test.but(target=puzzle.target, scorer=puzzle.scorer)
    room = haystack.tokens or int(haystack.share * (window - test.max_tokens))
    bare = count_tokens(prompt(0))
    if bare > room and not haystack.tokens:
        raise BadInput(
            f"The test {test.id!r} needs {bare} tokens, and its share of a window of {window} "
            f"is {max(room, 0)}.",
            "Use a larger context, or raise the haystack's share.",
        )
    filler = _most_filler(lambda sentences: count_tokens(prompt(sentences)), bare, room)
    return test.but(input=prompt(filler))


def _most_filler(tokens_with: Callable[[int], int], bare: int, room: int) -> int:
    """Give a number of filler sentences that was counted to fit and that nearly fills the room."""
    fits, too_many = 0, room  # no sentence is shorter than a token
    per_sentence = float(_TOKENS_PER_SENTENCE)
    slack = room / 100
    guess = int((room - slack / 2 - bare) / per_sentence)
    for _ in range(_MAX_COUNTS - 1):
        guess = min(max(guess, fits + 1), too_many - 1)
        if guess <= fits:
            break
        tokens = tokens_with(guess)
        per_sentence = max(1, (tokens - bare) / guess)
        if tokens > room:
            too_many = guess
        elif room - tokens < max(slack, per_sentence):
            return guess
        else:
            fits = guess
        guess = int((room - max(slack, per_sentence) / 2 - bare) / per_sentence)
    return fits


def _plain_filler(seed: int, sentences: int) -> str:
    """Return prose with nothing to find in it, and a request for more."""
    rng = Rng(seed)
    return " ".join([*(filler_sentence(rng) for _ in range(sentences)), _GO_ON])


class _DailyNotes:
    """A puzzle's prompt at any length. The filler of a shorter one starts that of a longer one."""

    def __init__(self, puzzle: Puzzle, depth: float, rng: Rng) -> None:
        self._question = puzzle.question
        self._planted = {text: rng.fraction() for text in puzzle.scattered} | {puzzle.key: depth}
        self._lookalikes = iter(puzzle.lookalikes)
        self._filler: list[str] = []
        self._rng = rng

    def prompt(self, filler: int) -> str:
        while len(self._filler) < filler:
            lookalike = self._rng.fraction() < _LOOKALIKE_SHARE and next(self._lookalikes, None)
            self._filler.append(lookalike or filler_sentence(self._rng))
        placed = [((index + 0.5) / filler, self._filler[index]) for index in range(filler)]
        placed += [(depth, text) for text, depth in self._planted.items()]
        notes = self._grouped([text for _, text in sorted(placed)])
        body = [f"Note {number}: {' '.join(note)}" for number, note in enumerate(notes, start=1)]
        return "\n\n".join([_OPENING, *body, f"Question: {self._question}"])

    def _grouped(self, sentences: list[str]) -> list[list[str]]:
        """Group sentences into notes, of which none holds two pieces of evidence."""
        notes: list[list[str]] = [[]]
        for sentence in sentences:
            note = notes[-1]
            is_full = len(note) == _SENTENCES_PER_NOTE[len(notes) % len(_SENTENCES_PER_NOTE)]
            if is_full or (sentence in self._planted and not self._planted.keys().isdisjoint(note)):
                notes.append([])
            notes[-1].append(sentence)
        return notes


def filler_sentence(rng: Rng) -> str:
    sentence = _SLOT.sub(lambda slot: rng.pick(_CHOICES[slot[1]]), rng.pick(_SENTENCES))
    return _SENTENCE_START.sub(lambda letter: letter[0].upper(), sentence)
