"""Why the numbers of two arms differ. docs/methods/diagnosis.md gives the methods."""
