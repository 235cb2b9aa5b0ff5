"""Rounds over several hosts. The process that runs the trials never imports Dask."""
