from whybench.records import suite

GIVEN = {"id": "1", "input": "?", "target": "a", "scorer": "exact"}


def test_a_changed_copy_leaves_the_fields_that_others_share_alone():
    one, other = suite.Test(**GIVEN), suite.Test(**GIVEN)
    assert one.model_fields_set is other.model_fields_set
    assert one.but(points=2).model_dump(exclude_unset=True) == GIVEN | {"points": 2}
    assert other.model_dump(exclude_unset=True) == GIVEN
