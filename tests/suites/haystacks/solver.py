"""Answers a haystack from its text alone, as a reader must, and counts tokens without a model."""

import re
from datetime import datetime


def count_tokens(text):
    """Close to a small vocabulary: a token for each digit and mark, and for every six letters."""
    return len(re.findall(r"[^\W\d]{1,6}|\S", text))


def evidence(prompt):
    """The matches that the answer rests on, the one at the test's depth first where that shows."""
    notes, question = prompt.split("\n\nQuestion: ")
    doors = re.findall(r"the \w+ at [A-Z]\w+ \w+", question)
    if "most recent" in question:
        changes = re.finditer(rf"On ([\w ]+), the door code for {doors[0]} \D+(?P<n>\d+)", notes)
        return [max(changes, key=lambda change: datetime.strptime(change[1], "%d %B %Y"))]
    if crate := re.search(r"crate (\w+)", question):
        (barge,) = re.finditer(rf"Crate {crate[1]} is aboard barge (\w+)", notes)
        (site,) = re.finditer(rf"Barge {barge[1]} is moored at (\w+ \w+)", notes)
        (code,) = re.finditer(rf"gate code at {site[1]} is (?P<n>\d+)", notes)
        return [barge, site, code]
    if stock := re.search(r"sacks of \w+ were delivered to \w+ \w+", question):
        return list(re.finditer(rf"(?P<n>\d+) {stock[0]}\.", notes))
    return [found for door in doors for found in re.finditer(rf"{door} is (?P<n>\d+)", notes)]


def numbers(prompt):
    """What a right reply gives: nothing, one number, or several in order."""
    found = [int(match["n"]) for match in evidence(prompt) if match.lastgroup == "n"]
    return [sum(found)] if "in all?" in prompt else found


def right_reply(prompt):
    return ", ".join(map(str, numbers(prompt))) or "NOT STATED"
