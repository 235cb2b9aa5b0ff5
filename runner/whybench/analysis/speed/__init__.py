"""Speeds side by side, and the rule for when they may be. docs/speed.md gives the method."""
