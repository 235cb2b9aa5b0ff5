import pytest

from whybench.scoring.ifeval import KINDS, count_sentences

ENGLISH = "the ferry leaves the harbour every morning and comes back in the evening"
# A kind, its values, a reply that follows it, and one that just fails to.
CASES = [
    ("keywords:existence", {"keywords": ["tide", "C++"]}, "Tides in c++.", "The tide in C."),
    (
        "keywords:frequency",
        {"keyword": "sea", "frequency": 2, "relation": "at least"},
        "Sea, sea",
        "Sea",
    ),
    ("keywords:forbidden_words", {"forbidden_words": ["port"]}, "A passport.", "To Port!"),
    (
        "keywords:letter_frequency",
        {"letter": "a", "let_frequency": 3, "let_relation": "less than"},
        "Anna",
        "Banana",
    ),
    (
        "language:response_language",
        {"language": "de"},
        "Die Fähre verlässt jeden Morgen den Hafen.",
        ENGLISH,
    ),
    (
        "length_constraints:number_sentences",
        {"num_sentences": 3, "relation": "less than"},
        "Dr. Lee paid 2.50. Fine!",
        "Go. Now? Yes",
    ),
    (
        "length_constraints:number_paragraphs",
        {"num_paragraphs": 2},
        "One\n***\nTwo\n***",
        "One\n***\n***\nTwo",
    ),
    (
        "length_constraints:number_words",
        {"num_words": 3, "relation": "at least"},
        "It's late",
        "Too late",
    ),
    (
        "length_constraints:nth_paragraph_first_word",
        {"num_paragraphs": 2, "nth_paragraph": 2, "first_word": "then"},
        'One.\n\n"Then, two."',
        "Then one.\n\nTwo.",
    ),
    (
        "detectable_content:number_placeholders",
        {"num_placeholders": 2},
        "[name] of [town]",
        "[name] of [town",
    ),
    (
        "detectable_content:postscript",
        {"postscript_marker": "P.P.S"},
        "Hi.\np. p. s. Bye",
        "Hi.\nP.S. Bye",
    ),
    (
        "detectable_format:number_bullet_lists",
        {"num_bullets": 2},
        "**List**\n* a\n - b",
        "* a\n* b\n* c",
    ),
    (
        "detectable_format:constrained_response",
        {},
        "Well. My answer is maybe.",
        "My answer is perhaps.",
    ),
    (
        "detectable_format:number_highlighted_sections",
        {"num_highlights": 2},
        "*a* and **b**",
        "**a** and * *",
    ),
    (
        "detectable_format:multiple_sections",
        {"section_spliter": "SECTION", "num_sections": 2},
        "SECTION 1\na\nSECTION 2\nb",
        "SECTION 1\na\nSection 2\nb",
    ),
    ("detectable_format:json_format", {}, '```json\n{"a": 1}\n```', 'Here: {"a": 1}'),
    ("detectable_format:title", {}, "<<Tides>>\nText", "<< >>\nText"),
    ("combination:two_responses", {}, "One\n******\nTwo", "One\n******\nOne"),
    (
        "combination:repeat_prompt",
        {"prompt_to_repeat": "Name a sea."},
        "name a sea. Baltic",
        "Sure! Name a sea. Baltic",
    ),
    (
        "startend:end_checker",
        {"end_phrase": "Any questions?"},
        '"Done. any questions?"',
        "Any questions? Done.",
    ),
    ("startend:quotation", {}, ' "One\ntwo" ', '"One" two'),
    (
        "change_case:capital_word_frequency",
        {"capital_frequency": 2, "capital_relation": "less than"},
        "A-OK now",
        "GO NOW",
    ),
    ("change_case:english_capital", {}, ENGLISH.upper(), ENGLISH.upper() + " too"),
    ("change_case:english_lowercase", {}, ENGLISH, "le bateau quitte le port tous les matins"),
    ("punctuation:no_comma", {}, "Left; right.", "Left, right."),
]


def options_of(kind, values):
    return {"instruction_id_list": [kind], "kwargs": [values]}


def test_every_kind_of_ifeval_has_a_case():
    assert sorted(kind for kind, *_ in CASES) == sorted(KINDS)
    assert len(KINDS) == 25


@pytest.mark.parametrize(("kind", "values", "good", "bad"), CASES, ids=[c[0] for c in CASES])
def test_an_instruction_is_followed_or_not(graded, kind, values, good, bad):
    passing, failing = (
        graded("constraints", "", reply, options=options_of(kind, values)) for reply in (good, bad)
    )
    assert (passing.score, failing.score) == (1, 0)
    assert failing.why.startswith(f"{kind}: ")


def test_all_must_be_kept_and_the_reason_names_those_that_are_not(graded):
    options = {"words": {"max": 3}, "bullets": 2, "sentences": {"min": 1}, "paragraphs": 2}
    grade = graded("constraints", "", "- It's well-known\n2. so it is", options=options)
    assert grade.why == "has 6 words, and needs at most 3; has 1 paragraph, and needs exactly 2"
    assert (grade.score, [check.score for check in grade.checks]) == (0, [0, 1, 1, 0])


def test_values_as_the_hub_has_them_are_read(graded):
    values = {"num_words": 2.0, "relation": "at least", "keywords": None, "language": None}
    options = options_of("length_constraints:number_words", values)
    assert graded("constraints", "", "two words", options=options).score == 1


def test_a_reply_that_was_cut_off_keeps_nothing(graded):
    grade = graded("constraints", "", "So far", finished=False, options={"words": {"max": 9}})
    assert grade.outcome == "stalled"


@pytest.mark.parametrize(
    ("text", "sentences"),
    [("1. Go.\n2. Stop.", 2), ('He said "Go." We went, e.g. by bus...', 2), ("好。走吧。", 2)],
)
def test_sentences_are_counted(text, sentences):
    assert count_sentences(text) == sentences


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"word": 3}, "Did you mean 'words'"),
        ({"words": {"min": 3, "max": 2}}, "max is below min"),
        (options_of("punctuation:no_commas", {}), "Did you mean 'punctuation:no_comma'"),
        (options_of("keywords:existence", {}), "takes keywords"),
        (options_of("language:response_language", {"language": "German"}), "'language' of"),
        ({"instruction_id_list": ["startend:quotation"], "kwargs": [{}, {}]}, "2 entries"),
    ],
)
def test_a_constraint_that_cannot_be_checked_is_refused(checked, options, problem):
    assert problem in checked("constraints", options=options)
