"""Readings of a Mac."""
