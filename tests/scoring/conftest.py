import pytest

from whybench.errors import BadTest
from whybench.records import suite as suite_records
from whybench.scoring.grader import check_test, grade


def make_test(scorer, target, **fields):
    return suite_records.Test(id="a", input="?", target=target, scorer=scorer, **fields)


@pytest.fixture(scope="session")
def graded():
    """Keywords that are fields of a test go to the test, and the rest to `grade`."""

    def graded(scorer, target, reply, *, finished=True, **rest):
        fields = {
            key: rest.pop(key) for key in rest.keys() & suite_records.Test.model_fields.keys()
        }
        return grade(make_test(scorer, target, **fields), reply, finished=finished, **rest)

    return graded


@pytest.fixture(scope="session")
def checked():
    """Give the cause and the remedy with which a test is refused, or None."""

    def checked(scorer, target="", **fields):
        try:
            return check_test(make_test(scorer, target, **fields))
        except BadTest as error:
            return str(error)

    return checked
