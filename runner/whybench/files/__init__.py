"""Reads users' files in whatever form they were saved, writes ours safely, and asks the hub."""

from whybench.files.json_files import parse_json_values, read_json_values
from whybench.files.lookup import bundled_files, find_file
from whybench.files.text import read_text
from whybench.files.values import Quoted, infer_types, line_of, place
from whybench.files.yaml_files import read_yaml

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
