"""Why the numbers of two arms differ. docs/explain.md gives the methods."""
