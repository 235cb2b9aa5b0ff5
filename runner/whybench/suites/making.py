"""From the fields that an entry sets, and its suite's defaults, to a test."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from whybench.files.values import infer_types
from whybench.records.suite import UNSCORED, Check, Test, Turn
from whybench.suites.value_types import BadField, is_blank

Given = dict[str, Any]
# Whether any other scorer can do without one is left to the scorer.
_NEED_A_TARGET = ("exact", "contains", "regex", "number", "choice", "likelihood")
_TAKE_JSON = ("json", "tool_call")
_TAKE_ONE_TEXT = ("likelihood", "recall", "code")


@dataclass(frozen=True)
class TestMaker:
    defaults: Given
    read_file: Callable[[object, str], str]  # from a file's name, and the key that gives it

    def test(self, own: Given) -> Test:
        own = self._with_input(own)
        scorer = self._scorer(own)
        fields = {**self.defaults, **own}
        fields["tags"] = tuple(
            dict.fromkeys([*self.defaults.get("tags", ()), *own.get("tags", ())])
        )
        if "haystack" in own or "task" in own:
            _refuse_with(own, "haystack" if "haystack" in own else "task", "turns", "earlier")
        else:
            _require(own, "input")
        if own.get("turns"):
            _refuse_with(fields, "turns", "measure")
            fields["turns"] = tuple(self._turn(turn.given(), own) for turn in own["turns"])
            if not _is_scored(own, scorer, is_first=True):
                scorer = UNSCORED
        if scorer in _NEED_A_TARGET and "haystack" not in own:
            _require(own, "target")
        test = Test(**{"input": "", **fields, **self._scoring(own, scorer)})
        if test.turns and not test.scorers:
            raise BadField(
                "turns", "none of its turns is scored", "Give a turn a target or a scorer."
            )
        return test

    def _turn(self, own: Given, first: Given) -> Turn:
        """Make a later turn. With a target and no scorer, it is scored as the test says."""
        try:
            _require(own := self._with_input(own), "input")
            if not _is_scored(own, "", is_first=False):
                return Turn(input=own["input"])
            if not (own.get("scorer") or own.get("checks") or first.get("checks")):
                options = first.get("options", {}) | own.get("options", {})
                own = own | {"scorer": self._scorer(first), "options": options}
            if (scorer := self._scorer(own)) in _NEED_A_TARGET:
                _require(own, "target")
            return Turn(input=own["input"], **self._scoring(own, scorer))
        except BadField as error:
            raise BadField("turns", f"in 'turns', {error.cause}", error.remedy) from None

    def _with_input(self, own: Given) -> Given:
        if "input_file" not in own:
            return own
        _refuse_with(own, "input_file", "input")
        rest = {key: value for key, value in own.items() if key != "input_file"}
        return rest | {"input": self.read_file(own["input_file"], "input_file")}

    def _scorer(self, own: Given) -> str:
        if measure := own.get("measure") or self.defaults.get("measure"):
            for key in ("scorer", "checks", "task", "choices"):
                if own.get(key):
                    cause = f"it measures {measure} in place of a score, but has '{key}'"
                    raise BadField(key, cause, f"Remove '{key}', or 'measure'.")
            return str(measure)
        for key in ("task", "checks"):
            if own.get(key):
                if own.get("scorer", key) != key:
                    cause = f"it has both '{key}' and a scorer"
                    raise BadField("scorer", cause, "Remove the scorer.")
                return key
        usual = "choice" if own.get("choices") else "exact"
        return str(own.get("scorer") or self.defaults.get("scorer") or usual)

    def _scoring(self, own: Given, scorer: str) -> Given:
        target = own.get("target", "")
        checks = tuple(
            Check(
                scorer=check.scorer,
                weight=check.weight,
                options=self._options(check.options, check.scorer),
                **_targets(check.target or target, check.scorer),
            )
            for check in own.get("checks", ())
        )
        options = {} if scorer == UNSCORED else self._options(own.get("options", {}), scorer)
        return {"scorer": scorer, "options": options, "checks": checks, **_targets(target, scorer)}

    def _options(self, own: Given, scorer: str) -> Given:
        """Add the suite's options, which are for the suite's scorer if it names one."""
        applies = scorer not in ("checks", "task") and self.defaults.get("scorer", scorer) == scorer
        options = {**self.defaults.get("options", {}), **own} if applies else dict(own)
        if scorer == "python" and "file" in options:  # its content is a factor, and its name none
            options["source"] = own.get("source") or self.read_file(options["file"], "file")
            del options["file"]
        return options


def _is_scored(own: Given, scorer: str, *, is_first: bool) -> bool:
    """Say whether a turn is scored. A test may name a scorer only for its later turns' targets."""
    names_one = "scorer" in own or "options" in own
    return bool(
        "target" in own
        or own.get("checks")
        or (names_one and not (is_first and scorer in (*_NEED_A_TARGET, "math", "answer")))
    )


def _targets(written: object, scorer: str) -> Given:
    if isinstance(written, str):
        return {"target": written if scorer == "likelihood" else written.lstrip()}
    if scorer in _TAKE_JSON or (scorer == "checks" and isinstance(written, dict)):
        return {"target": json.dumps(infer_types(written), ensure_ascii=False)}
    texts = written if isinstance(written, list) else [written]
    if not texts or any(map(is_blank, texts)):
        raise BadField("target", "the list of targets is empty, or has an empty one", "Fill it in.")
    if odd := [text for text in texts if not isinstance(text, str)]:
        found = "a mapping" if isinstance(odd[0], dict) else "a list of lists"
        cause = f"expected text in 'target', but it is {found}"
        raise BadField("target", cause, "Give text or a list of texts, or use the json scorer.")
    target, *others = dict.fromkeys(str(text).strip() for text in texts)
    if others and scorer in _TAKE_ONE_TEXT:
        raise BadField("target", f"'{scorer}' takes one target, and it has several", "Keep one.")
    return {"target": target, "other_targets": tuple(others)}


def _require(own: Given, key: str) -> None:
    if key not in own:
        remedy = "Give it one (in YAML, in quotes if it starts with #), or remove it."
        raise BadField(key, f"it has no {key}", remedy)


def _refuse_with(own: Given, key: str, *others: str) -> None:
    for other in filter(own.get, others):
        name = "a conversation" if other == "earlier" else f"'{other}'"
        raise BadField(key, f"it has both '{key}' and {name}", "Remove one.")
