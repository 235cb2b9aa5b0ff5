"""One source of options: the flags, a config file, or a saved round. All have the same keys."""

import os
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime, time, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError

from whybench.errors import suggest
from whybench.files.lookup import bundled_files
from whybench.files.yaml_files import read_yaml
from whybench.plan.arms import ONLY_ARM, choices_of
from whybench.plan.values import (
    SPEC_KEYS,
    ArmValues,
    Origin,
    read_choice,
    split_assignment,
    split_list,
)
from whybench.records.round import Order, Round
from whybench.records.settings import Positive, Record, Settings

_UNIT_S = {"h": 3600, "m": 60, "s": 1}
_PART = r"(\d{1,6}(?:\.\d+)?) ?(h|m|s)(?:ours?|rs?|in(?:ute)?s?|ec(?:ond)?s?)? ?"
SHAPING_KEYS = ("set", "vary", "arms")
JUDGE = "judge"
DEFAULT_LOCK = Path("whybench.lock")


def read_duration(text: object) -> float:
    """Read a duration, in seconds. A bare number is refused, since it might mean any unit."""
    words = str(text).strip().lower()
    parts = re.findall(_PART, words) if re.fullmatch(f"(?:{_PART})+", words) else []
    if not (seconds := sum(float(number) * _UNIT_S[unit] for number, unit in parts)):
        raise ValueError("Write a duration like 90s, 20m or 7h30m")
    return seconds


def read_deadline(text: str, now: datetime) -> datetime:
    """Return a duration from now, or the next time that the local clock shows a time of day."""
    if not (clock := re.fullmatch(r"(\d\d?):(\d\d)(?::(\d\d))?", text.strip())):
        return now + timedelta(seconds=read_duration(text))
    hour, minute, second = (int(part or 0) for part in clock.groups())
    today = now.astimezone().date()
    # Each day has its own offset, so that a change to summer time is no hour gained or lost.
    days = (today, today + timedelta(days=1))
    moments = (datetime.combine(day, time(hour, minute, second)).astimezone() for day in days)
    return next(moment for moment in moments if moment > now)


def check_deadline(text: str) -> str:
    try:
        read_deadline(text, datetime.now().astimezone())
    except ValueError:
        raise ValueError("Write a time of day like 07:00, or a duration like 7h30m") from None
    return text


Duration = Annotated[float, BeforeValidator(read_duration)]  # in seconds


class Options(Record):
    """Everything about a round but its arms."""

    name: Annotated[str, Field(min_length=1, max_length=100)] | None = None
    suite: Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    scorer: str | None = None
    tag: tuple[str, ...] = ()
    sample: Positive | None = None
    limit: Positive | None = None
    order: Annotated[tuple[Order, ...], Field(min_length=1)] = (
        "fixed",
        "reversed",
        "random",
        "standalone",
    )
    # "all" is twice the number of tests. The default is 1. For a suspect, it is the most to run.
    repeats: Annotated[int, Field(ge=1, le=10_000)] | Literal["all"] | None = None
    seed: int = 0
    suspect: str | None = None
    contamination: bool = False
    from_round: str | None = None
    until: Annotated[str, AfterValidator(check_deadline)] | None = None
    max_silence: Duration | None = None
    max_temperature: Annotated[float, Field(gt=0)] | None = None
    max_load: Annotated[float, Field(gt=0)] | None = None
    max_wait: Duration = 600
    fleet: Annotated[str, Field(min_length=1)] | None = None
    dry_run: bool = False
    no_sandbox: bool = False
    no_report: bool = False
    notify: tuple[str, ...] = ()
    yes: bool = False
    no_verify: bool = False
    allow_ignored: bool = False
    repin: bool = False
    requantize: bool = False
    trust_remote_code: bool = False
    lock: Path = DEFAULT_LOCK
    results: Path = Path("results")


OPTION_KEYS = {name.removesuffix("_round"): name for name in Options.model_fields}


@dataclass
class Layer:
    options: dict[str, Any] = field(default_factory=dict)
    common: ArmValues = field(default_factory=dict)  # for every arm
    arms: list[ArmValues] = field(default_factory=list)
    axes: dict[str, list[ArmValues]] = field(default_factory=dict)
    judge: ArmValues = field(default_factory=dict)
    is_saved: bool = False  # it is a round that is being repeated

    def factors(self) -> list[str]:
        """Return the keys that this layer decides for some arm."""
        judge = [JUDGE] if self.judge else []
        return [*self.common, *self.axes, *(key for arm in self.arms for key in arm), *judge]

    def add(self, key: str, raw: object, origin: Origin) -> None:
        if key in (*SPEC_KEYS, "protocol", JUDGE):
            self.set(key, raw, origin)
        elif key in OPTION_KEYS:
            self.options[OPTION_KEYS[key]] = _read_option(key, raw, origin)
        elif key in Settings.model_fields:
            raise origin.refuse(f"'{key}' is a setting.", "Put it under 'set:'.")
        else:
            known = [*SPEC_KEYS, *OPTION_KEYS, *SHAPING_KEYS, "protocol", JUDGE]
            raise origin.refuse(f"there is no key '{key}'.", suggest(key, known))

    def set(self, key: str, raw: object, origin: Origin) -> None:
        name, _, inner = key.strip().partition(".")
        if name != JUDGE:
            self.common |= read_choice(key, raw, origin)
        elif inner:
            self.judge |= read_choice(inner, raw, origin)
        elif isinstance(raw, Mapping):
            for field_name, value in raw.items():
                self.set(f"{JUDGE}.{field_name}", value, origin)
        else:
            self.judge |= read_choice("url" if "://" in str(raw) else "model", raw, origin)

    def vary(self, key: str, raw: object, origin: Origin) -> None:
        key = key.strip().removeprefix("settings.")
        if key.partition(".")[0] == JUDGE:
            raise origin.refuse("a round has one judge.", "Try another with `whybench rescore`.")
        axis = [read_choice(key, value, origin) for value in split_list(raw)]
        if key in self.axes or key in self.common:
            raise origin.refuse(f"{key} is varied, and given elsewhere too.", "Keep one of them.")
        if len(axis) < 2 or any(axis.count(choices) > 1 for choices in axis):
            raise origin.refuse(
                f"{key} must be varied over two or more different values.",
                "List them with commas, or use set for a single value.",
            )
        self.axes[key] = axis


def from_flags(flags: Mapping[str, Any]) -> Layer:
    """Make a layer of the flags. Those that were not given are None, False or absent."""
    layer = Layer()
    for key, raw in flags.items():
        if key not in SHAPING_KEYS and raw is not None and raw is not False:
            layer.add(key, raw, Origin("MODEL" if key == "model" else f"--{key}".replace("_", "-")))
    for key, add in (("set", layer.set), ("vary", layer.vary)):
        for assignment in flags.get(key) or ():
            origin = Origin(f"--{key} {assignment}")
            add(*split_assignment(assignment, origin), origin)
    return layer


def from_record(record: Round, only_arm: str | None) -> Layer:
    design = record.design
    return Layer(
        is_saved=True,
        options={
            "order": design.orders,
            "repeats": design.repeats,
            "seed": design.seed,
            "suspect": design.suspect,
        },
        arms=[choices_of(arm.requested) for arm in record.arms if only_arm in (None, arm.name)],
        judge=choices_of(record.judge.requested.but(name=ONLY_ARM)) if record.judge else {},
    )


def from_file(path: Path) -> Layer:
    return from_mapping(read_yaml(path), Origin(str(path), path))


def from_mapping(config: object, where: Origin) -> Layer:
    """Read a config's keys."""
    layer = Layer()
    entries = _entries(config, "a config", where)
    for key, raw, origin in sorted(entries, key=lambda entry: entry[0] == "vary"):
        if key in ("set", "vary"):
            for entry in _entries(raw, key, origin):
                (layer.set if key == "set" else layer.vary)(*entry)
        elif key != "arms":
            layer.add(key.replace("-", "_"), raw, origin)
        elif isinstance(raw, list) and raw:
            layer.arms = [_read_arm(arm, origin) for arm in raw]
        else:
            raise origin.refuse("arms must be a list.", "Begin each arm with '- '.")
    return layer


def _entries(raw: object, what: str, origin: Origin) -> list[tuple[str, object, Origin]]:
    if not isinstance(raw, dict):
        raise origin.refuse(
            f"{what} must hold 'key: value' lines.", "See docs/reference/configuration.md."
        )
    return [(key, value, origin.at(raw, key)) for key, value in raw.items()]


def _read_arm(raw: object, where: Origin) -> ArmValues:
    arm: ArmValues = {}
    for key, value, origin in _entries(raw, "an arm", where):
        if key == "set":
            for entry in _entries(value, key, origin):
                arm |= read_choice(*entry)
        elif key != "name":
            arm |= read_choice(key, value, origin)
        elif isinstance(value, str) and value and not {"=", ","} & {*value}:
            arm["name"] = str(value)
        else:
            raise origin.refuse("an arm's name is text without '=' or ','.", "Rename it.")
    return arm


def _is_suite(path: Path) -> bool:
    """Say whether a config means this path. A bundled suite goes before a folder of its name."""
    return os.path.exists(path) and not (path.is_dir() and path.name in bundled_files("suites"))  # noqa: PTH110


def _read_option(key: str, raw: object, origin: Origin) -> Any:
    if raw is None:
        raise origin.refuse(f"{key} has no value.", "Give one, or remove the key.")
    if key == "order":
        raw = split_list(raw)
        if any(raw.count(order) > 1 for order in raw):
            raise origin.refuse("an order is listed twice.", "Use --repeats to run it again.")
    elif key == "suite":
        names = raw if isinstance(raw, list) else [raw]
        raw = [origin.anchored(str(name), _is_suite) for name in names]
    elif key == "tag":
        raw = [str(tag) for tag in (raw if isinstance(raw, list) else split_list(raw))]
    elif key == "suspect" and type(raw) is int:  # a test without an id has its row's number
        raw = str(raw)
    elif key == "notify":
        raw = raw if isinstance(raw, list) else [raw]
    elif key in ("lock", "results"):
        raw = origin.path(str(raw))
    name = OPTION_KEYS[key]
    try:
        return getattr(Options.model_validate({name: raw}), name)
    except ValidationError as error:
        problem = error.errors()[0]
        cause = f"{key} cannot be {problem['input']!r}."
        raise origin.refuse(cause, f"{problem['msg'].removeprefix('Value error, ')}.") from None
