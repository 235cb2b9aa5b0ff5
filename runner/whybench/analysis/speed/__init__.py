"""Speeds side by side, and the rule for when they may be. See docs/methods/studies.md."""
