import ast
from pathlib import Path

from more_itertools import map_reduce

import whybench

PACKAGE = Path(whybench.__file__).parent


def test_no_two_classes_share_a_name():
    classes = [
        (node.name.lstrip("_"), str(path.relative_to(PACKAGE)))
        for path in PACKAGE.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_bytes()))
        if isinstance(node, ast.ClassDef)
    ]
    files = map_reduce(classes, lambda each: each[0], lambda each: each[1])
    assert "Round" in files
    assert {name: own for name, own in files.items() if own[1:]} == {}
