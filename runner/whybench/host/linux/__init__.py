"""Readings of a Linux host."""
