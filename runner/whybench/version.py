"""The version of whybench, which every round records."""

__version__ = "0.1.0"
