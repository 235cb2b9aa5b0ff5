"""Other tools' results as rounds. What a tool did not record stays unknown."""
