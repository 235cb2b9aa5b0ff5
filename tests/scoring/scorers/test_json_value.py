import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from whybench.scoring.time_limit import run_limited

AGE = {"schema": {"type": "object", "required": ["age"], "properties": {"age": {"minimum": 0}}}}
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text('a{}[]"\\`', max_size=4),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab]"), inner, max_size=3),
    max_leaves=6,
)


@pytest.mark.parametrize(
    ("reply", "outcome", "score"),
    [
        ('{"age": 3}', "scored", 1),
        ('Sure:\n```json\n{"age": 3}\n```\nDone.', "scored", 1),
        ('As in [1], it is {"age": 3}.', "scored", 1),
        ('{"age": -3}', "scored", 0),
        ('{"age": 3} or {"age": 4}', "unparsed", 0),
        ('{"age": -3, "age": 3}', "unparsed", 0),
        ('{"age": NaN}', "unparsed", 0),
        ('{"person": {"age": 3},}', "unparsed", 0),
        ('{"person": {"age": 3}', "unparsed", 0),
        pytest.param("[" * 5000 + "]" * 5000, "unparsed", 0, id="deep"),
    ],
)
def test_the_one_value_in_a_reply_must_meet_the_schema(graded, reply, outcome, score):
    grade = graded("json", "", reply, options=AGE)
    assert (grade.outcome, grade.score) == (outcome, score)


def test_equality_ignores_the_order_of_keys_but_not_types(graded):
    assert graded("json", '{"a": 1, "b": 2}', '{"b": 2.0, "a": 1}').score == 1
    assert graded("json", '{"a": 1}', '{"a": true}').score == 0
    assert graded("json", '{"age": 4}', '{"age": 3}', options=AGE).score == 0


@settings(max_examples=50)
@given(VALUES)
def test_any_value_is_found_within_prose(graded, value):
    text = json.dumps({"value": value})
    assert graded("json", text, f"Here it is: {text} Anything else?").score == 1


def test_a_remote_reference_is_refused_and_never_read(checked, tmp_path):
    (tmp_path / "any.json").write_text("{}")
    options = {"schema": {"$ref": (tmp_path / "any.json").as_uri()}}
    assert "never fetches" in checked("json", options=options)
    with pytest.raises(RuntimeError, match="Unresolvable"):
        run_limited("schema_breach", options["schema"], {}, limit_s=5, too_slow="")


@pytest.mark.parametrize(
    ("target", "options", "problem"),
    [
        ("", {}, "nothing to check"),
        ("{'a': 1}", {}, "is not JSON"),
        ("", {"schema": {"type": "text"}}, "not a valid schema"),
    ],
)
def test_a_bad_target_or_schema_is_found(checked, target, options, problem):
    assert problem in checked("json", target, options=options)
