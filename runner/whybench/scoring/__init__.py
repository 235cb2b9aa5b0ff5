"""Scoring: reads the answer out of a reply and compares it with the test's target."""
