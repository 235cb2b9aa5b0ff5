"""Sentences that say nothing, to fill a long prompt."""

import re

from whybench.rng import Rng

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


def filler_sentence(rng: Rng) -> str:
    sentence = _SLOT.sub(lambda slot: rng.pick(_CHOICES[slot[1]]), rng.pick(_SENTENCES))
    return _SENTENCE_START.sub(lambda letter: letter[0].upper(), sentence)
