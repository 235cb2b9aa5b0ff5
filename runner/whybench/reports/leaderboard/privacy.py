"""Keeps a suite's text off the site if any saved round has marked it private."""

from collections.abc import Iterable, Iterator, Sequence

from whybench.records.round import Round
from whybench.records.suite import Suite


class PrivateSuites:
    """A round from before a suite became private, or an imported one, would give its text away."""

    def __init__(self, records: Iterable[Round]) -> None:
        private = [suite for record in records for suite in record.suites if suite.private]
        self._names = {suite.name for suite in private}
        self._questions = {question for suite in private for question in _questions(suite)}

    def cover(self, suite: Suite) -> bool:
        return suite.name in self._names or not self._questions.isdisjoint(_questions(suite))

    def marked_in(self, record: Round) -> Round:
        suites = (s.but(private=True) if self.cover(s) else s for s in record.suites)
        return record.but(suites=tuple(suites))


def _questions(suite: Suite) -> Iterator[tuple[str, Sequence[str]]]:
    return ((test.input, tuple(test.choices)) for test in suite.tests if test.input)
