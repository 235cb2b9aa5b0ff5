"""Writes the manual's generated pages. `make docs` runs this."""

from tests.reference.pages import PAGES

for path, generate in PAGES.items():
    path.write_text(generate(), encoding="utf-8", newline="\n")
