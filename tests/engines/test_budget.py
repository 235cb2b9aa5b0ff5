import pytest
from hypothesis import given
from hypothesis import strategies as st

from whybench.engines.workers.budget import ReasoningBudget

PIECES = [b"<think>", b"</", b"think>", b"<th", b"ink>\n", b" hm", b" 12", b"\xc3", b"\xa9"]
OPEN, SLASH, THINK, TH, INK, HM, TWELVE, HALF, REST = range(len(PIECES))
CLOSE = [SLASH, THINK]


def decode(tokens):
    return b"".join(PIECES[token] for token in tokens).decode(errors="replace")


def generate(wishes, tokens, *, opened=False):
    """Return the reply of a model that writes its next wish whenever it is free to."""
    budget = ReasoningBudget(tokens, "<think>", "</think>", CLOSE, opened, decode)
    reply, wishes = [], list(wishes)
    while (forced := budget.forced_token(len(reply), lambda: reply)) is not None or wishes:
        reply.append(wishes.pop(0) if forced is None else forced)
    return reply


@pytest.mark.parametrize("opening", [[], [OPEN], [TH, INK], [TWELVE] * 30 + [OPEN]])
@given(st.integers(0, 40))
def test_reasoning_is_closed_after_exactly_its_budget(opening, tokens):
    reply = generate([*opening, *[HM] * tokens, TWELVE], tokens, opened=not opening)
    assert reply == [*opening, *[HM] * tokens, *CLOSE, TWELVE]


def test_a_reply_that_closes_in_time_or_never_reasons_is_left_alone():
    for reply in ([OPEN, HM, *CLOSE, *[TWELVE] * 30], [TWELVE] * 30):
        assert generate(reply, 4) == reply


def test_a_closing_tag_that_the_model_began_is_finished():
    assert generate([OPEN, HM, SLASH, TWELVE], 2) == [OPEN, HM, *CLOSE, TWELVE]


def test_a_character_is_not_cut_in_half():
    assert generate([OPEN, HALF, REST, TWELVE], 1) == [OPEN, HALF, REST, *CLOSE, TWELVE]


def test_a_second_block_of_reasoning_has_the_budget_too():
    block = [OPEN, HM, HM]
    assert generate([*block, *block, TWELVE], 2) == [*block, *CLOSE, *block, *CLOSE, TWELVE]


def test_the_reply_is_not_fetched_long_before_the_budget_can_run_out():
    budget = ReasoningBudget(1000, "<think>", "</think>", CLOSE, True, decode)
    assert budget.forced_token(900, lambda: pytest.fail("it was fetched")) is None


def test_a_long_answer_is_seldom_fetched_even_with_no_budget():
    budget, fetched = ReasoningBudget(0, "<think>", "</think>", CLOSE, True, decode), []
    for count in range(2, 5000):
        budget.forced_token(count, lambda n=count: fetched.append(n) or [*CLOSE, *[TWELVE] * n])
    assert len(fetched) < 200
