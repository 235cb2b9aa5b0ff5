"""Haystacks: long prompts, generated from a seed to the size of a model's window."""

from collections.abc import Callable
from functools import partial

from whybench.errors import BadInput, BadTest, suggest
from whybench.records.suite import Test
from whybench.rng import Rng
from whybench.suites.filler import filler_sentence
from whybench.suites.puzzles import KINDS, Puzzle

FILLER = "filler"  # the kind with no question, for tests of speed
MAX_TOKENS = 2**21
_OPENING = "Read these notes from a canal company, then answer the question that follows them."
_GO_ON = "Write a long story about a canal."
_SENTENCES_PER_NOTE = (4, 6, 3, 5, 7)
_LOOKALIKE_SHARE = 0.1  # of the filler's sentences
_TOKENS_PER_SENTENCE = 18  # a first guess, which the engine's count then corrects
_MAX_COUNTS = 6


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
