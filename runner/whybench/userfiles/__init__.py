"""The one place that reads users' text files, in whatever form they were saved."""

from whybench.userfiles.finding import bundled_files, find_file
from whybench.userfiles.json_files import parse_json_values, read_json_values
from whybench.userfiles.lines import line_of, place
from whybench.userfiles.scalars import Quoted, infer_types
from whybench.userfiles.text import read_text
from whybench.userfiles.yaml_files import read_yaml

__all__ = [
    "Quoted",
    "bundled_files",
    "find_file",
    "infer_types",
    "line_of",
    "parse_json_values",
    "place",
    "read_json_values",
    "read_text",
    "read_yaml",
]
