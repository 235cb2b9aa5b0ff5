"""The cache folder, and the pinned software that is installed into it."""
