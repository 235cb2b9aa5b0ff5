"""The definitions that every analysis shares, each in one place."""
