"""Suites: files of tests."""
