"""Suites: files of tests."""

from whybench.suites.contamination import with_contamination_checks
from whybench.suites.contents import changes, first_tests, make_suite, with_tests
from whybench.suites.hub import PREFIX as HUB_PREFIX
from whybench.suites.load import load_suite

__all__ = [
    "HUB_PREFIX",
    "changes",
    "first_tests",
    "load_suite",
    "make_suite",
    "with_contamination_checks",
    "with_tests",
]
