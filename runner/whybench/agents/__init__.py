"""Agentic tasks: a model works over many turns with the tools of a simulated world."""
