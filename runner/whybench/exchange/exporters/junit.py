"""JUnit XML, for CI systems: a wrong answer is a failure, and an engine's fault an error."""

import re
from collections import Counter
from pathlib import Path
from xml.etree.ElementTree import Element, ElementTree, SubElement, indent

from more_itertools import map_reduce

from whybench.exchange.exporters.tables import ExportRow, SharedRound
from whybench.records.round import Arm
from whybench.store.redact import scrub

NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
LEFT_OUT = {"error": "error", "timeout": "error", "overflow": "skipped", "ungraded": "skipped"}
TOTALS = {"tests": "testcase", "failures": "failure", "errors": "error", "skipped": "skipped"}


def write_junit(shared: SharedRound, path: Path) -> None:
    root = Element("testsuites", name=_legal(scrub(shared.record.id)))
    started = shared.record.created.strftime("%Y-%m-%dT%H:%M:%S")
    for arm in shared.arms:
        for name, rows in map_reduce(shared.rows_of(arm), lambda row: row["suite"]).items():
            label = _legal(f"{shared.names[arm.name]}.{name}")
            suite = SubElement(root, "testsuite", name=label, timestamp=started)
            repeated = len({row["test"] for row in rows}) < len(rows)
            suite.extend(_case(row, label, repeated=repeated) for row in rows)
        _add_what_is_missing(root, shared, arm)
    for element in [*root, root]:
        _add_totals(element)
    indent(root)
    ElementTree(root).write(path, encoding="utf-8", xml_declaration=True)


def _case(row: ExportRow, label: str, *, repeated: bool) -> Element:
    name = f"{row['test']} (pass {row['pass']})" if repeated else str(row["test"])
    case = Element("testcase", classname=label, name=_legal(name))
    if row["total_s"] is not None:
        case.set("time", f"{row['total_s']:.3f}")
    if tag := LEFT_OUT.get(row["outcome"]) or ("failure" if row["score"] != 1 else None):
        message = _legal(row["why"] or row["outcome"])
        verdict = SubElement(case, tag, message=message, type=row["outcome"])
        verdict.text = _legal(row["reply"] or "")
    return case


def _add_what_is_missing(root: Element, shared: SharedRound, arm: Arm) -> None:
    """Add the trials that did not run, since a round that was cut short must not look green."""
    planned = sum(len(each.tests) for each in shared.record.passes if each.arm == arm.name)
    missing = planned - sum(trial.arm == arm.name for trial in shared.trials)
    if missing > 0 or arm.failure:
        label = _legal(shared.names[arm.name])
        suite = SubElement(root, "testsuite", name=label)
        case = SubElement(suite, "testcase", classname=label, name="every trial was run")
        message = (
            "the arm would not load" if arm.failure else f"{missing} of {planned} were not run"
        )
        SubElement(case, "error", message=message, type="incomplete")


def _add_totals(element: Element) -> None:
    tags = Counter(each.tag for each in element.iter())
    element.attrib |= {total: str(tags[tag]) for total, tag in TOTALS.items()}
    if times := [float(time) for case in element.iter("testcase") if (time := case.get("time"))]:
        element.set("time", f"{sum(times):.3f}")


def _legal(text: str) -> str:
    return NOT_XML.sub(lambda found: ascii(found[0])[1:-1], text)
