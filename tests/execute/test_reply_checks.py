import pytest

from whybench.engines import Reply
from whybench.execute.reply_checks import cut_short

NUMBERS = {"messages": [{"role": "user", "content": "12345 " * 81}]}


@pytest.mark.parametrize(("read", "is_overflow"), [(255, False), (256, True), (515, True)])
def test_a_prompt_of_few_words_that_fills_the_context_is_an_overflow(read, is_overflow):
    failure = cut_short(NUMBERS, None, 256, Reply(prompt_tokens=read))
    assert (failure and failure.kind) == ("overflow" if is_overflow else None)
