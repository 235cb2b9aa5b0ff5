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


def walk(command, path=()):
    """Yield a command and all those under it, each with the words that lead to it."""
    yield path, command
    for name, inner in getattr(command, "commands", {}).items():
        yield from walk(inner, (*path, name))


TREE = dict(walk(typer.main.get_command(app)))
COMMANDS = {" ".join(path): each for path, each in TREE.items() if not hasattr(each, "commands")}


def arguments_and_options(command):
    arguments = [p for p in command.params if p.param_type_name == "argument"]
    return arguments, [p for p in command.params if p not in arguments]


def describe_flags():
    """Map each command to its arguments, by position, and its flags."""
    described = {}
    for path, command in TREE.items():
        arguments, options = arguments_and_options(command)
        positions = [f"argument {at}" for at in range(1, len(arguments) + 1)]
        flags = [flag for option in options for flag in option.opts + option.secondary_opts]
        described[" ".join(["whybench", *path])] = [*positions, *sorted(flags)]
    return described


def copy_samples(folder):
    shutil.copytree(FIXTURES / "lab-format-1", folder, dirs_exist_ok=True)
    shutil.copytree(FIXTURES / "round-format-1", folder / "old")


def describe_calls(folder, run):
    """Map each call to its exit code and its JSON's keys. `run` returns a code and a stdout."""
    copy_samples(folder)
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
