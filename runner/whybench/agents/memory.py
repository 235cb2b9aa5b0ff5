"""What the model can still see of a task, and what becomes of the rest when the window fills."""

import json
import re
from collections import Counter
from collections.abc import Callable, Sequence
from itertools import chain
from typing import NamedTuple

from pydantic import JsonValue

from whybench.agents.tools import Toolbox, ToolError, tool
from whybench.agents.worlds import World
from whybench.records.suite import Message, ToolCall
from whybench.units import cut_middle

Tools = tuple[dict[str, JsonValue], ...]
CountTokens = Callable[[Sequence[Message], Tools], int]
Keep = Callable[[Message], object]
Turn = list[Message]  # a reply and what answered it, which templates need kept together
_AFTER_TRUNCATING = 0.75  # of the window, so that the prompt cache serves until the next cut
_MAX_CHARACTERS_A_TOKEN = 8
_SHORTEST = 40  # characters that are worth showing of a message
_SUMMARY_REQUEST = (
    "The context window is full, and this conversation is about to be cleared. Write a summary "
    "from which you can go on: every fact and number that you may still need, those of any "
    "earlier summary too, and how far you have got. Be brief, and call no tool."
)
_ADVICE = (
    "Your context window is cleared whenever it fills. Only the task and your notes are kept, so "
    "save what you will need with write_note. search_history finds what was cleared."
)
_WARNING = "[The context window will soon be cleared. Save what you need with write_note.]"
_FOUND = "Found, oldest first:"
_NEARLY_FULL = 0.7
_HITS = 6
_LONGEST_HIT = 240
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n")


class Said(NamedTuple):
    message: Message
    finished: bool  # False where tokens or context ran out


Ask = Callable[[Sequence[Message], Tools], Said]


class Session(NamedTuple):
    ask: Ask
    count_tokens: CountTokens
    window: int  # the most tokens that a request may hold
    keep: Keep


class NoRoom(Exception):
    """The window cannot hold even the task and its tools."""


class Memory:
    """Keeps the task and drops the oldest turns. The other strategies carry something over."""

    def __init__(self, task: str, world: World, session: Session) -> None:
        self.tools = Toolbox(world, self)
        self.session = session
        self.task = task
        self.turns: list[Turn] = []
        self.number = 1
        self.opening = self._record(Message(role="user", content=task))

    def next_reply(self) -> Said:
        """Ask the model, first making room if need be."""
        if self._size(self.turns) > self.session.window:
            self._cut_back()
        said = self.session.ask([self.opening, *chain(*self.turns)], self.tools.declared)
        self.turns.append([self._record(said.message)])
        return said

    def add(self, answers: Sequence[Message]) -> None:
        """Answer the model's last reply."""
        self.turns[-1] += map(self._record, answers)

    def _forget(self) -> str:
        """Drop turns, but not the last, whose results are unseen. Returns what carries over."""
        room = self.session.window * _AFTER_TRUNCATING
        while len(self.turns) > 1 and self._size(self.turns) > room:
            del self.turns[0]
        return ""

    def _cut_back(self) -> None:
        carried = self._forget() if self.turns else ""
        opening, *latest = self._fitted(carried, self.tools.declared)
        self.number += 1
        self.opening = self._record(opening)
        ends = iter(latest)
        self.turns = [[next(ends) for _ in turn] for turn in self.turns] if latest else []

    def _fitted(self, carried: str, tools: Tools, *last: Message) -> list[Message]:
        """Return a request within the window: as it is or with long messages shortened or bare."""
        messages = list(chain(*self.turns))
        longest = self.session.window * _MAX_CHARACTERS_A_TOKEN
        while longest >= _SHORTEST:
            shown = [_shorten(message, longest) for message in messages]
            opening = self._opening(_clip(carried, longest), len(self.turns), shown != messages)
            request = [opening, *shown, *last]
            if self.session.count_tokens(request, tools) <= self.session.window:
                return request
            longest = longest * 3 // 4
        request = [self._opening("", 0, shortened=False), *last]
        if (size := self.session.count_tokens(request, tools)) > self.session.window:
            raise NoRoom(
                f"the task needs {size} tokens, and the window holds {self.session.window}"
            )
        return request

    def _opening(self, carried: str, turns: int, shortened: bool) -> Message:
        how = ", shortened" if shortened else ""
        notice = f"[The context window filled up. Latest turns still shown: {turns}{how}.]"
        return Message(role="user", content="\n\n".join(filter(None, [self.task, notice, carried])))

    def _size(self, turns: Sequence[Turn]) -> int:
        return self.session.count_tokens([self.opening, *chain(*turns)], self.tools.declared)

    def _record(self, message: Message) -> Message:
        numbered = message.but(window=self.number)
        self.session.keep(numbered)
        return numbered


class Summary(Memory):
    """Has the model summarise all but the last turn, and goes on from that."""

    _carried = ""

    def _forget(self) -> str:
        latest = self.turns.pop()
        if self.turns:
            question = self._record(Message(role="user", content=_SUMMARY_REQUEST))
            request = [self.opening, *chain(*self.turns), question]
            if self.session.count_tokens(request, ()) > self.session.window:
                request = self._fitted(self._carried, (), question)
            summary = self._record(self.session.ask(request, ()).message).content.strip()
            if summary:  # else the last one is better than none
                self._carried = f"Your summary of the earlier turns:\n{summary}"
        self.turns = [latest]
        return self._carried


def _shorten(message: Message, longest: int) -> Message:
    calls = tuple(_shortened_call(call, longest) for call in message.calls)
    return message.but(content=_clip(message.content, longest), calls=calls)


def _shortened_call(call: ToolCall, longest: int) -> ToolCall:
    written = json.dumps(call.arguments, ensure_ascii=False)
    return call if len(written) <= longest else call.but(arguments=_clip(written, longest))


def _clip(text: str, longest: int) -> str:
    return cut_middle(text, longest, " [… {} characters left out …] ")


class Notes(Memory):
    def __init__(self, task: str, world: World, session: Session) -> None:
        super().__init__(f"{task}\n\n{_ADVICE}", world, session)
        self._notes: dict[str, str] = {}
        self._cleared: list[tuple[int, str]] = []  # each sentence, with its window's number
        self._warned_in = 0

    @tool("Save a note. It replaces any note with the same title; empty text deletes that note.")
    def write_note(self, title: str, text: str) -> str:
        notes = {key: note for key, note in (self._notes | {title: text}).items() if note}
        room = self.session.window  # as characters, about a third of it
        if (size := len(_list_lines(notes))) > room:
            raise ToolError(f"notes hold {room} characters, not {size}. Shorten or delete some.")
        self._notes = notes
        return "Saved." if text else "Deleted."

    @tool("Search the cleared part of the conversation for words. Gives the best few sentences.")
    def search_history(self, query: str) -> str:
        wanted = _words(query)
        shared = [wanted & _words(sentence) for _, sentence in self._cleared]
        counts = Counter(chain(*shared))
        # Rare words count for more, and of two equal sentences the later wins.
        scores = [sum(1 / counts[word] for word in sorted(words)) for words in shared]
        best = sorted((score, index) for index, score in enumerate(scores) if score)[-_HITS:]
        hits = [self._cleared[index] for index in sorted(index for _, index in best)]
        lines = [f"(window {number}) {sentence[:_LONGEST_HIT]}" for number, sentence in hits]
        return "\n".join([_FOUND, *lines]) if lines else "Nothing cleared matches."

    def add(self, answers: Sequence[Message]) -> None:
        *others, last = answers
        if self._warned_in < self.number:
            share = self._size([*self.turns, [*others, last]]) / self.session.window
            if _NEARLY_FULL < share <= 1:
                self._warned_in = self.number
                last = last.but(content=f"{last.content}\n\n{_WARNING}")
        super().add([*others, last])

    def _forget(self) -> str:
        self._cleared += chain(*map(_sentences, self.turns[:-1]))
        del self.turns[:-1]
        return f"Your notes:\n{_list_lines(self._notes) or '(none)'}"


def _sentences(turn: Turn) -> list[tuple[int, str]]:
    """Yield the sentences to search, less earlier results, which would crowd them out."""
    return [
        (message.window, sentence)
        for message in turn
        if not message.content.startswith(_FOUND)
        for sentence in _SENTENCE_END.split(message.content.removesuffix(_WARNING))
        if sentence
    ]


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def _list_lines(notes: dict[str, str]) -> str:
    return "\n".join(f"- {title}: {text}" for title, text in notes.items())
