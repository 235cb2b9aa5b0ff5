import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.suites.haystacks.solver import count_tokens, evidence, right_reply
from whybench.errors import BadInput, BadTest
from whybench.records import suite as suite_records
from whybench.records.digest import digest
from whybench.scoring.grader import grade
from whybench.suites.haystacks import check_haystack, fill
from whybench.suites.puzzles import KINDS


def unfilled(kind="fact", seed=1, share=0.9, depth=0.5, tokens=None):
    haystack = suite_records.Haystack(kind=kind, seed=seed, share=share, depth=depth, tokens=tokens)
    return suite_records.Test(
        id="hay", input="", target="", scorer="", max_tokens=64, haystack=haystack
    )


@settings(max_examples=30, derandomize=True, deadline=None)
@given(
    kind=st.sampled_from(list(KINDS)),
    seed=st.integers(),
    share=st.floats(0.5, 1),
    depth=st.floats(0, 1),
    window=st.integers(1024, 20_000),
)
def test_the_prompt_nearly_fills_its_share_and_its_text_yields_the_target(
    kind, seed, share, depth, window
):
    test = fill(unfilled(kind, seed, share, depth), window, count_tokens)

    assert 0.9 < count_tokens(test.input) / (share * (window - 64)) <= 1
    assert grade(test, right_reply(test.input), finished=True).score == 1


@pytest.mark.parametrize("kind", KINDS)
def test_the_longest_window_takes_few_counts_and_leaves_the_answer_as_it_was(kind):
    counts = []

    def counting(text):
        counts.append(len(text) // 4)
        return counts[-1]

    long = fill(unfilled(kind, share=1), 262_144, counting)
    short = fill(unfilled(kind), 1024, count_tokens)

    assert len(counts) <= 6
    assert 0.99 < len(long.input) // 4 / (262_144 - 64) <= 1
    assert (long.target, right_reply(long.input)) == (short.target, right_reply(short.input))


@pytest.mark.parametrize(
    "tokenizer",
    [len, lambda text: len(text) // 12, lambda text: len(text) ** 2 // 5000],
    ids=["bytes", "coarse", "erratic"],
)
def test_no_tokenizer_makes_the_prompt_too_long(tokenizer):
    assert tokenizer(fill(unfilled(share=1), 4096, tokenizer).input) <= 4096 - 64


@pytest.mark.parametrize("kind", ["fact", "facts", "latest", "chain"])
@pytest.mark.parametrize("depth", [0, 0.3, 1])
def test_the_evidence_lies_at_the_depth(kind, depth):
    prompt = fill(unfilled(kind, depth=depth), 8192, count_tokens).input

    assert evidence(prompt)[0].start() / len(prompt) == pytest.approx(depth, abs=0.04)


@pytest.mark.parametrize("kind", ["facts", "chain", "total"])
def test_each_piece_of_evidence_has_a_note_of_its_own(kind):
    prompt = fill(unfilled(kind, share=0.4), 1024, count_tokens).input

    notes = [prompt.count("\n\n", 0, found.start()) for found in evidence(prompt)]
    assert len(set(notes)) == len(notes) >= 3


@pytest.mark.parametrize("kind", ["fact", "absent"])
def test_half_of_a_doors_name_finds_another_door(kind):
    prompt = fill(unfilled(kind, share=0.2), 1024, count_tokens).input
    room, site = re.search(r"Question: .* for the (\w+) at (\w+ \w+)", prompt).groups()

    assert re.search(rf"for the {room} at (?!{site})\w+ \w+ is \d", prompt)
    assert re.search(rf"for the (?!{room})\w+ at {site} is \d", prompt)


def test_the_filler_seldom_repeats_itself():
    sentences = re.findall(r"[^.:]+\.", fill(unfilled(), 32_768, count_tokens).input)

    assert len(set(sentences)) > 0.95 * len(sentences)


def test_a_seed_gives_the_same_prompts_for_good():
    # Saved rounds hold only the seed, so other text for it needs a kind with a new name.
    prompts = [fill(unfilled(kind), 2048, count_tokens).input for kind in KINDS]

    assert digest(prompts)[:16] == "4be25006958740b9"


def test_a_share_too_small_for_the_evidence_is_refused():
    with pytest.raises(BadInput, match=r"'hay' needs \d+ tokens.* is 48"):
        fill(unfilled(share=0.05), 1024, count_tokens)


@pytest.mark.parametrize("kind", ["fact", "filler"])
@pytest.mark.parametrize("window", [256, 100_000])
def test_a_length_in_tokens_is_met_whatever_the_window(kind, window):
    test = fill(unfilled(kind, tokens=2000), window, count_tokens)

    assert 1960 < count_tokens(test.input) <= 2000


def test_a_length_too_short_for_anything_gives_the_shortest_prompt():
    test = unfilled("filler", tokens=1).but(measure="speed")

    assert check_haystack(test) is None
    assert 0 < count_tokens(fill(test, 1024, count_tokens).input) < 20


def test_a_test_without_a_haystack_is_left_alone():
    test = suite_records.Test(id="plain", input="1 + 1?", target="2", scorer="number")

    assert fill(test, 1024, count_tokens) is test
    assert check_haystack(test) is None


@pytest.mark.parametrize(
    ("change", "remedy"),
    [
        ({"kind": "chian"}, "Did you mean 'chain'?"),
        ({"kind": "filler"}, "measure: speed"),
        ({"tokens": 10**9}, "to 2,097,152"),
    ],
)
def test_a_bad_haystack_gets_a_cause_and_a_remedy(change, remedy):
    assert check_haystack(unfilled()) is None
    with pytest.raises(BadTest) as refusal:
        check_haystack(unfilled(**change))
    assert remedy in refusal.value.remedy
