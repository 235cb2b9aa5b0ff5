"""Generates docs/reference/commands.md from the commands' own help."""

from tests.interface import COMMANDS, arguments_and_options
from tests.reference.markdown import link, page, paragraphs, prose, table
from whybench.analysis.explain.gate import EXIT_CODES
from whybench.errors import BadInput, Interrupted, Untrusted, WhybenchError

COMMON = ("--results", "--json")
INTRODUCTION = """\
This page lists every command with its arguments and flags, and the [exit codes](#exit-codes).
`whybench --help` prints the same in a terminal, and so does `--help` after any command.
`whybench --version` prints the version.
The [glossary](../glossary.md) explains words such as round, arm and trial."""
MEANINGS = {
    0: "The command did its job.",
    WhybenchError.exit_code: "whybench or the engine failed, or a check of the self-test failed.",
    BadInput.exit_code: "The input was bad, and no trial was run.",
    Untrusted.exit_code: (
        "The result cannot be trusted. For example, the engine ignored a setting, a build or a "
        "model differs from its pin, the GPU was not used, trials failed, or a saved round's files "
        "were changed."
    ),
    EXIT_CODES["fail"]: "`gate` found a regression.",
    EXIT_CODES["undecided"]: "`gate` cannot decide.",
    Interrupted.exit_code: "The command was interrupted.",
}


def commands_page():
    overview = [(link(name), prose(paragraphs(each.help)[0])) for name, each in COMMANDS.items()]
    _, options = arguments_and_options(COMMANDS["round"])
    return page(
        "Commands",
        INTRODUCTION,
        table(("Command", "Purpose"), overview),
        "Every command takes these two flags. [JSON output](json.md) lists what `--json` prints.",
        table(("Flag", "Meaning"), [row(each) for each in options if each.opts[0] in COMMON]),
        "## Exit codes",
        table(("Code", "Meaning"), [(str(code), text) for code, text in MEANINGS.items()]),
        "Results go to stdout. Progress, warnings and errors go to stderr.",
        *(block for name, command in COMMANDS.items() for block in section(name, command)),
    )


def section(name, command):
    *purpose, example = paragraphs(command.help)
    arguments, options = arguments_and_options(command)
    rows = [row(each) for each in [*arguments, *options] if each.opts[0] not in COMMON]
    yield f"## {name}"
    yield from map(prose, purpose)
    yield f"```sh\n{example.removeprefix('Example: ')}\n```"
    if rows:
        yield table(("Argument or flag", "Meaning"), rows)


def row(parameter):
    if parameter.param_type_name == "argument":
        default = f" Default: `{parameter.default}`." if parameter.default else ""
        return f"`{parameter.metavar}`", prose(parameter.help) + default
    written = " ".join(filter(None, [", ".join(parameter.opts), parameter.metavar]))
    return f"`{written}`", prose(parameter.help)
