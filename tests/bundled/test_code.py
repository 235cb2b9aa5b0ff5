import pytest

from tests.bundled.catalogue import bundled
from tests.bundled.computed import listing
from whybench.progress import Progress
from whybench.scoring.grader import grade
from whybench.scoring.sandbox_opening import open_sandbox

pytestmark = [pytest.mark.real, pytest.mark.engineless]

TESTS = bundled("code")
# A likely slip in each reference solution. For a repair, it is a fault that was left in.
SLIPS = {
    "example-double": ("2 * x", "x * x"),
    "example-last": ("[-1]", "[0]"),
    "easy-write-clamp": ("max(low, min(x, high))", "min(low, max(x, high))"),
    "easy-write-vowels": (".lower()", ""),
    "easy-write-runner-up": ("set(numbers)", "numbers"),
    "easy-write-runs": ("groupby(text)", "groupby(sorted(text))"),
    "easy-repair-sum": ("range(1, n + 1)", "range(0, n)"),
    "easy-repair-leap-year": ("400", "200"),
    "medium-write-gaps": ("max(start, high)", "high"),
    "medium-write-duration": ("not text or ", ""),
    "medium-write-column": ("number - 1", "number"),
    "medium-write-build-order": (".union(*needs.values())", ""),
    "medium-repair-closures": (", limit=limit", ""),
    "medium-repair-window": ("max(start,", "max(0,"),
    "medium-repair-months": ("monthrange(year,", "monthrange(2023,"),
    "medium-repair-routes": ("roads.get(town, ())", "roads[town]"),
    "hard-write-calculator": ('"/": divide', '"/": lambda a, b: int(a / b)'),
    "hard-write-numerals": ("(fraction < 0)", "(int(fraction) < 0)"),
    "hard-write-digits": ("None if previous is None and digit == 0 else digit", "digit"),
    "hard-write-first-hit": ("if a * x <= high", "if a * x < high"),
    "hard-repair-bridges": ("for root in range(n)", "for root in [0]"),
    "hard-repair-cache": (" and now < item[1]", ""),
}


@pytest.fixture(scope="module")
def score():
    sandbox = open_sandbox(Progress(), unconfined=False)

    def run(name, code):
        reply = f"Here is the code:\n\n```python\n{code}\n```\n\nIt handles the edge cases too."
        result = grade(TESTS[name], reply, finished=True, sandbox=sandbox)
        assert result.outcome == "scored", result.why
        assert "SyntaxError" not in result.why
        return result.score

    return run


@pytest.mark.parametrize("name", TESTS)
def test_the_reference_passes_and_one_slip_in_it_fails(score, name):
    test = TESTS[name]

    assert score(name, test.target) == 1
    assert score(name, test.target.replace(*SLIPS[test.id])) == 0


@pytest.mark.parametrize("name", [name for name in TESTS if "-repair-" in name])
def test_the_code_to_be_repaired_fails_as_it_stands(score, name):
    assert score(name, listing(TESTS[name])) == 0
