"""Statistics, as pure functions of numbers. docs/methods/statistics.md gives the methods.

Most of it loads NumPy and SciPy, so nothing that runs during trials may import it.
"""
