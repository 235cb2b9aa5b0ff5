"""The one HTTP client for every engine."""
