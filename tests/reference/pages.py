"""The pages that are generated from the program, and where they go."""

from pathlib import Path

from tests.reference.commands_page import commands_page
from tests.reference.json_page import json_page

FOLDER = Path(__file__).parents[2] / "docs/reference"
PAGES = {FOLDER / "commands.md": commands_page, FOLDER / "json.md": json_page}
