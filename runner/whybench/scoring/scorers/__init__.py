"""The scorers. Each is one function from a test and a reply to a grade."""
