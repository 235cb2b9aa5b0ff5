import re
from collections import Counter

import pytest

from whybench.errors import BadInput
from whybench.records import suite as suite_records
from whybench.suites.contamination import with_contamination_checks
from whybench.suites.contents import changes, first_tests, make_suite

SUM = """
- id: sum
  input: Ana has 3 figs and gets 4.
  target: 7
  scorer: number
  variants:
    - input: "{who} has {a} figs and gets {b}."
      target: "{a + b}"
      parameters: {who: [Ana, Mirela], a: 2..50, b: 2..50}
      where: a < b
    - {input: Four figs join three., target: 7}
"""
STORY = (
    "A ferry leaves the northern quay at dawn with {} crates of lemons and stops twice along the "
    "river, where the mate unloads a few for the cooks of each village."
)


def checks(suite, seed=0):
    made = with_contamination_checks(suite, seed)
    assert [test for test in made.tests if test.counts] == list(suite.tests)
    return {test.id: test for test in made.tests if not test.counts}


def suite_of(*entries, **shared):
    fields = ({"target": "1", "scorer": "number", **shared, **entry} for entry in entries)
    return make_suite(
        "s", None, [suite_records.Test(id=str(n), **own) for n, own in enumerate(fields)]
    )


def test_a_suite_says_where_it_comes_from(load):
    heading = "source: our desk\ndate: 2024-03\nprivate: yes\ncanary: zebra-quartz-7731\n"
    suite = load("a.yaml", f"{heading}tests: [{{input: a, target: b}}]")
    assert (suite.source, suite.date, suite.private) == ("our desk", "2024-03", True)
    assert suite.canary == "zebra-quartz-7731"
    assert changes(suite.but(private=False), suite) == ["it was made private"]


@pytest.mark.parametrize(
    "line", ["date: 03/04/2024", "date: 2024-13", "private: secret", "private:", "canary: x"]
)
def test_unclear_provenance_is_refused(load, line):
    with pytest.raises(BadInput, match=f"line 1.*{line.partition(':')[0]}"):
        load("a.yaml", f"{line}\ntests: [{{input: a, target: b}}]")


def test_a_retired_test_is_left_out_and_the_others_keep_their_ids(load, listener):
    suite = load("a.csv", "input,target,retired\na,b,TRUE\nc,d,\ne,f,no", progress=listener)
    assert [test.id for test in suite.tests] == ["2", "3"]
    assert listener.heard == ["Retired, and left out of a.csv: 1 test."]


@pytest.mark.parametrize(
    ("rest", "message"), [("", "Every test"), ("- {id: a, input: b, target: c}", "same id")]
)
def test_a_retired_test_keeps_its_id_taken_and_makes_no_suite(load, rest, message):
    with pytest.raises(BadInput, match=message):
        load("a.yaml", f"- {{id: a, retired: true}}\n{rest}")


def test_a_data_file_may_have_variants_of_its_own(load):
    assert load("a.csv", "input,target,variants\na,b,v2").tests[0].options == {}


def test_each_seed_draws_other_values_and_recomputes_the_answer(load):
    suite = load("a.yaml", SUM)
    drawn = [checks(suite, seed)["sum~declared-1"] for seed in range(20)]
    for variant in drawn:
        a, b = map(int, re.findall(r"\d+", variant.input))
        assert (variant.variant_of, variant.options) == ("sum", {})
        assert a < b
        assert variant.target == str(a + b) != "7"
    assert len({variant.input for variant in drawn}) > 15
    assert checks(suite, 3) == checks(suite, 3)
    assert checks(suite)["sum~declared-2"].input == "Four figs join three."


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("{a + b}", "{a * b}", "own values give the target 12, not 7"),
        ("{a + b}", "{a + c}", "no numeric parameter 'c'"),
        ("{a + b}", "{who + 1}", "no numeric parameter 'who'"),
        ("{a + b}", "{print(a)}", "is not arithmetic"),
        ("{a + b}", "{a / (b - b)}", "no values were found"),
        ("a < b", "a > 99", "no values were found"),
        ("a: 2..50", "a: 50..2", "neither a range nor a list"),
        ("a: 2..50", "a: [2, many]", "mixes numbers and words"),
        ("three., target: 7", "three., target: many", "in 'variants', .*number"),
        ("Four figs join three.", "Ana has 3 figs and gets 4.", "same as the test"),
        ("three., target: 7", "three., choices: [7, 8]", "choices of its own but no target"),
        ("where:", "were:", "unknown key 'were'"),
    ],
)
def test_a_bad_variant_is_refused_when_the_suite_is_loaded(load, old, new, message):
    with pytest.raises(BadInput, match=rf"a.yaml, line \d+, test 'sum': .*{message}"):
        load("a.yaml", SUM.replace(old, new))


def test_names_change_in_a_word_problem():
    [variant] = checks(
        suite_of({"input": "Mary gives Tom 3 of her 5 figs. Mary's share?"})
    ).values()
    her, him, again = re.fullmatch(r"(\w+) gives (\w+) .* (\w+)'s share\?", variant.input).groups()
    assert her == again
    assert len({her, him, "Mary", "Tom"}) == 4


@pytest.mark.parametrize(
    "text",
    [
        "How many of the 4 letters of Mary are among the first 13?",
        "How old was John Lennon from 1960 to 1961?",
        "How many wives did Henry VIII take from 1509 to 1547?",
        "Tom has 2 figs and tom eats 1.",
        "How many sons had Jacob?",
    ],
)
def test_a_name_that_may_matter_stays(text):
    assert checks(suite_of({"input": text})) == {}


def test_options_move_but_no_letter_becomes_a_better_guess():
    entries = [{"input": f"Q{n}", "target": letter} for n, letter in enumerate("AAAAAABBCD")]
    suite = suite_of(*entries, choices=("w", "x", "y", "z"), scorer="choice")
    pairs = [(suite.tests[int(v.variant_of)], v) for v in checks(suite).values()]
    assert len(pairs) == 8
    assert Counter(old.target for old, _ in pairs) == Counter(new.target for _, new in pairs)
    for old, new in pairs:
        assert old.target != new.target
        assert old.choices["ABCD".index(old.target)] == new.choices["ABCD".index(new.target)]


@pytest.mark.parametrize("option", ["All of the above", "A and B", "None of these", "Both"])
def test_options_that_point_at_others_stay(option):
    entries = [{"input": "Q", "target": letter} for letter in "AB"]
    assert checks(suite_of(*entries, choices=("x", "y", option), scorer="choice")) == {}


def test_a_probe_holds_back_the_end_of_a_test_but_not_an_ending_that_others_share():
    ending = " End with the word Answer and then the number alone."
    made = checks(suite_of({"input": STORY.format(12) + ending}, {"input": f"What is 2?{ending}"}))
    probe, control = made.values()
    assert probe.target.endswith("each village.")
    assert STORY.format(12) == f"{probe.input.splitlines()[-1]} {probe.target}"
    assert control.input.splitlines()[-1].split() == probe.input.split()[-4:]
    assert (control.target, control.variant_of) == (probe.target, probe.id)


def test_text_that_other_tests_or_its_own_opening_give_away_is_not_probed():
    entries = [STORY.format(1), STORY.format(2), "red fish blue fish " * 10]
    assert checks(suite_of(*({"input": text} for text in entries))) == {}


@pytest.mark.parametrize(
    ("canary", "rest"),
    [
        ("Do not train. GUID 0a1b2c3d-1111-2222-3333-444455556666", "2222-3333-444455556666"),
        ("0a1b2c3d4e5f6a7b8c9d0e1f", "6a7b8c9d0e1f"),
        ("zebra quartz lantern 7731", "lantern 7731"),
    ],
)
def test_a_canary_is_cut_within_its_random_part(canary, rest):
    probe, control = checks(suite_of({"input": "a"}).but(canary=canary)).values()
    assert probe.target == rest
    assert rest not in probe.input
    assert len(control.input) < len(probe.input)


def test_checks_are_replaced_when_added_again_and_follow_their_tests_under_a_limit(load):
    suite = load("a.yaml", f"{SUM}- {{input: '{STORY}', target: b}}").but(canary="zebra-quartz-77")
    checked = with_contamination_checks(suite, 0)
    assert with_contamination_checks(checked, 1) == with_contamination_checks(suite, 1)
    assert first_tests(checked, 2) == checked
    assert first_tests(checked, 1) == with_contamination_checks(first_tests(suite, 1), 0)
