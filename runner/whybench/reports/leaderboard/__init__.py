"""The leaderboard: a static site over all saved rounds."""
