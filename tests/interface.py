"""Describes what scripts can rely on: every command's flags, and exit codes and JSON keys.

Run as a program, it prints the description that a release keeps in tests/fixtures/interface.
"""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import typer

from whybench.cli.main import app

FIXTURES = Path(__file__).parent / "fixtures"
# In this order, in a copy of the lab of format 1.
CALLS = (
    "list",
    "show whole",
    "show ./old",
    "show missing",
    "rescore ./old --set protocol.extraction=strict --name strict --no-report",
    "explain ./old strict",
    "explain ./old whole",
    "gate ./old strict",
    "gate ./old whole",
    "report whole",
    "leaderboard --out site",
    "export whole --out whole.csv",
    "suite check everything.yaml",
    "suite list",
    "round --suite everything.yaml --launch 'serve {port}' --dry-run",
)


def describe_flags(command=None, path="whybench"):
    """Map each command to its arguments, by position, and its flags."""
    command = command or typer.main.get_command(app)
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    flags = [
        flag for p in command.params if p not in arguments for flag in p.opts + p.secondary_opts
    ]
    own = {path: [*(f"argument {at}" for at in range(1, len(arguments) + 1)), *sorted(flags)]}
    for name, inner in getattr(command, "commands", {}).items():
        own |= describe_flags(inner, f"{path} {name}")
    return own


def describe_calls(folder, run):
    """Map each call to its exit code and its JSON's keys. `run` returns a code and a stdout."""
    shutil.copytree(FIXTURES / "lab-format-1", folder, dirs_exist_ok=True)
    shutil.copytree(FIXTURES / "round-format-1", folder / "old")
    described = {}
    for call in CALLS:
        code, printed = run([*shlex.split(call), "--json"])
        described[call] = {"exit": code, "keys": sorted(key_paths(json.loads(printed or "null")))}
    return described


def key_paths(value, path=""):
    """Return the path of every key. A finding's evidence varies with the finding, so stop there."""
    if isinstance(value, list):
        return {found for item in value for found in key_paths(item, f"{path}[]")}
    if not isinstance(value, dict) or path.endswith(".evidence"):
        return set()
    inner = (key_paths(item, f"{path}.{key}") | {f"{path}.{key}"} for key, item in value.items())
    return set().union(*inner)


def main():
    with tempfile.TemporaryDirectory() as scratch:
        environment = os.environ | {"WHYBENCH_CACHE": f"{scratch}/cache"}

        def run(words):
            command = [sys.executable, "-m", "whybench", *words]
            done = subprocess.run(command, cwd=scratch, env=environment, capture_output=True)
            return done.returncode, done.stdout

        calls = describe_calls(Path(scratch), run)
    print(json.dumps({"flags": describe_flags(), "calls": calls}, indent=1))


if __name__ == "__main__":
    main()
