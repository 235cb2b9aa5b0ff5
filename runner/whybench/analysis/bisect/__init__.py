"""Finds the first engine build, between two rounds' builds, that shows a change."""
