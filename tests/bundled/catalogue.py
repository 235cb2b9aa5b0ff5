"""The bundled tests that take one reply, each under the name `suite/id`."""

from whybench.files.lookup import find_file
from whybench.scoring.grader import check_test
from whybench.suites.load import load_suite

NAMES = ("smoke", "knowledge", "reasoning", "judged", "long-context", "code")
SUITES = {name: load_suite(find_file(name, "suites"), check=check_test) for name in NAMES}


def bundled(*suites):
    """Their tests and their examples."""
    return {
        f"{name}/{test.id}": test
        for name in suites
        for test in (*SUITES[name].tests, *SUITES[name].examples)
    }
