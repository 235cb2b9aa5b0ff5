"""Arms: the cross product of what is varied, each under a name that says how it differs."""

import math
from collections.abc import Sequence
from pathlib import Path

from whybench.errors import BadInput
from whybench.plan.values import PASS_THROUGH, SPEC_KEYS, ArmValues
from whybench.records.round import ArmSpec
from whybench.records.settings import Protocol, Settings
from whybench.units import spell

MAX_ARMS = 1000
ONLY_ARM = "default"
WAYS_TO_RUN = ("engine", "url", "launch")


def cross(arms: list[ArmValues], axes: Sequence[Sequence[ArmValues]]) -> list[ArmValues]:
    """Return every arm with every combination of one entry from each axis laid over it."""
    if (total := len(arms) * math.prod(map(len, axes))) > MAX_ARMS:
        raise BadInput(f"That makes {total:,} arms; the limit is {MAX_ARMS:,}.", "Vary less.")
    for axis in axes:
        arms = [overlay(arm, choices) for arm in arms for choices in axis]
    return arms


def overlay(below: ArmValues, above: ArmValues) -> ArmValues:
    if any(above.get(way) for way in WAYS_TO_RUN):
        displaced = WAYS_TO_RUN if above.get("engine") else (*WAYS_TO_RUN, "quant")
        below = {key: value for key, value in below.items() if key not in displaced}
    return {key: value for key, value in (below | above).items() if value is not None}


def name_arms(arms: Sequence[ArmValues]) -> tuple[ArmSpec, ...]:
    # A flag that overrides what a config varied leaves copies of one arm.
    distinct = [arm for at, arm in enumerate(arms) if arm not in arms[:at]]
    specs = tuple(_spec(_name(arm, distinct), arm) for arm in distinct)
    names = [spec.name for spec in specs]
    for name in names:
        if names.count(name) > 1:
            raise BadInput(
                f"Two arms are called '{name}'.", "Give each a name of its own, under 'arms:'."
            )
    return specs


def choices_of(spec: ArmSpec) -> ArmValues:
    """Undo `name_arms`. A name that we made up is left out, to be made up again."""
    choices = {key: value for key in SPEC_KEYS if (value := getattr(spec, key))}
    for key, value in spec.settings.given().items():
        if key in PASS_THROUGH:
            choices |= {f"{key}.{field}": inner for field, inner in value.items()}
        else:
            choices[key] = value
    choices |= {f"protocol.{key}": value for key, value in spec.protocol.given().items()}
    own_name = spec.name.split(",")[0]
    return choices if own_name == ONLY_ARM or "=" in own_name else choices | {"name": own_name}


def _name(arm: ArmValues, arms: Sequence[ArmValues]) -> str:
    peers = [other for other in arms if other.get("name") == arm.get("name")]
    # A name that every arm has tells none apart, and may be untrue of what was varied under it.
    is_shared = len(peers) == len(arms) > 1
    parts = [arm["name"]] if "name" in arm and not is_shared else []
    for key in dict.fromkeys(key for other in peers for key in other):
        values = list(dict.fromkeys(spell(other.get(key)) for other in peers))
        if len(values) > 1:
            text = spell(arm.get(key))
            if key == "launch" and key in arm:  # a command may hold secrets
                text = str(values.index(text) + 1)
            elif text.startswith("/") and len({Path(each).name for each in values}) == len(values):
                text = Path(text).name
            parts.append(f"{key}={text}")
    return ",".join(parts) or ONLY_ARM


def _spec(name: str, arm: ArmValues) -> ArmSpec:
    ways = [way for way in WAYS_TO_RUN if way in arm]
    if len(ways) > 1:
        raise BadInput(f"--{ways[0]} and --{ways[1]} cannot be used together.", "Give one of them.")
    if "quant" in arm and ("url" in arm or "launch" in arm):
        raise BadInput(
            f"--quant has no effect with --{ways[0]}: the server chooses its own weights.",
            "Leave it out, and load that quant in the server.",
        )
    settings: ArmValues = {}
    for key, value in arm.items():
        setting, _, field = key.partition(".")
        if field:
            settings.setdefault(setting, {})[field] = value
        elif key in Settings.model_fields:
            settings[key] = value
    named = {key: arm.get(key) for key in SPEC_KEYS}
    protocol = Protocol(**settings.pop("protocol", {}))
    return ArmSpec(name=name, settings=Settings(**settings), protocol=protocol, **named)
