"""The report and the leaderboard. docs/guides/results.md describes them.

Records become `blocks`, which are plain values. Templates, or `markdown`, then only lay them out.
"""
