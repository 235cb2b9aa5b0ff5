"""Turns a name on the command line into the user's own file or a bundled one."""

import os
from pathlib import Path
from typing import Literal

from whybench.errors import BadInput

_PACKAGE = Path(__file__).resolve().parents[1]


def find_file(name_or_path: str, kind: Literal["suites", "configs"]) -> Path:
    """Return the user's file, else the bundled one of that name, else a folder of suite files."""
    # Unlike pathlib's, these functions never raise for an unknown ~user or an overlong name.
    own = Path(os.path.expanduser(name_or_path))  # noqa: PTH111
    is_folder = os.path.isdir(own)  # noqa: PTH112
    if os.path.exists(own) and not is_folder:  # noqa: PTH110
        return own
    bundled = bundled_files(kind)
    if found := bundled.get(name_or_path.removesuffix(".yaml")):
        return found
    if is_folder and kind == "suites" and name_or_path:
        return own
    noun = kind.removesuffix("s")
    raise BadInput(
        f"There is no {noun} '{name_or_path}': "
        + (f"{own} is a folder." if is_folder else f"{own.absolute()} does not exist."),
        f"Give the path of a file, or the name of a bundled {noun}: {', '.join(sorted(bundled))}.",
    )


def bundled_files(kind: Literal["suites", "configs"]) -> dict[str, Path]:
    in_wheel = _PACKAGE / "bundled" / kind
    folder = in_wheel if in_wheel.is_dir() else _PACKAGE.parents[1] / kind
    return {path.stem: path for path in sorted(folder.glob("*.yaml"))}
