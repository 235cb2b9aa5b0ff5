"""From what a user calls a model to files that an engine can load, identified by content.

`locate` and `choose` are quick and fetch no weights, `confirm_space` says what the rest will
cost, and `obtain` downloads and builds.
"""
