"""Flags that several commands share, and their help."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from keyword import iskeyword
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, get_args

from typer import Argument, Context, Option

from whybench.cli.output import terminal

if TYPE_CHECKING:
    from whybench.plan.config import Request

Handler = Callable[..., None]


def argument(metavar: str, help: str) -> Any:
    return Argument(metavar=metavar, help=help)


def option(name: str, metavar: str, help: str) -> Any:
    return Option(name, metavar=metavar, help=help, show_default=False)


def switch(name: str, help: str) -> Any:
    return Option(name, help=help)


def flag(name: str, metavar: str, help: str, kind: Any = str) -> Any:
    """Declare a flag with a value, for `passes_on`."""
    return Annotated[kind | None, option(name, metavar, help)]


def passes_on(*flags: Any) -> Callable[[Handler], Handler]:
    """Give a command flags that it does not read itself, and hands on through `flags_of`."""

    def decorate(command: Handler) -> Handler:
        own = signature(command).parameters

        @wraps(command)
        def run(**given: object) -> None:
            command(**{name: given[name] for name in own})

        every = [*own.values(), *map(_as_parameter, flags)]
        every.sort(key=lambda parameter: parameter.name in ("results", "json"))  # last in --help
        vars(run)["__signature__"] = Signature(every)  # which Typer reads
        return run

    return decorate


def _as_parameter(flag: Any) -> Parameter:
    kind, declared = get_args(flag)
    name = declared.default.removeprefix("--").replace("-", "_")
    name = f"{name}_" if iskeyword(name) else name
    default = False if kind is bool else None
    return Parameter(name, Parameter.POSITIONAL_OR_KEYWORD, default=default, annotation=flag)


def results_folder(results: Path | None) -> Path:
    return (results or Path("results")).expanduser()


def flags_of(context: Context, *left_out: str) -> dict[str, Any]:
    """Return a command's flags, under the keys that they have in a config."""
    terminal.agrees = bool(context.params.get("yes"))
    return {
        name.rstrip("_"): list(value) if isinstance(value, tuple) else value
        for name, value in context.params.items()
        if name not in ("json", "reference", *left_out) and value not in ((), [])
    }


def request_of(context: Context, *left_out: str) -> "Request":
    from whybench.workflows.request import request_from_flags

    request = request_from_flags(flags_of(context, *left_out), terminal)
    terminal.agrees = request.config.options.yes
    return request


ModelArgument = Annotated[
    str | None,
    argument(
        "MODEL",
        "A GGUF file, an MLX or safetensors folder, owner/name[:QUANT] on the hub, or a "
        "server's name for its model. Default: HuggingFaceTB/SmolLM2-135M-Instruct.",
    ),
]
RoundArgument = Annotated[
    str,
    argument(
        "ROUND",
        "A round's name, id, start of an id or folder; latest; or latest~1 for the one before.",
    ),
]
LockOption = Annotated[
    Path | None,
    option(
        "--lock", "FILE", "The file that pins engine builds and weights. Default: ./whybench.lock."
    ),
]
Yes = Annotated[bool, switch("--yes", "Agree to every question, such as a large download.")]
Requantize = Annotated[
    bool, switch("--requantize", "Allow building a quant from quantised weights.")
]
TrustRemoteCode = Annotated[
    bool, switch("--trust-remote-code", "Allow running code from the model's repository.")
]
ResultsOption = Annotated[
    Path | None, option("--results", "DIR", "Where rounds are kept. Default: ./results.")
]
Json = Annotated[bool, switch("--json", "Print one JSON object, and nothing else, on stdout.")]
ScorerOption = Annotated[
    str | None, option("--scorer", "NAME", "The scorer for tests that do not name one.")
]
NoSandbox = Annotated[
    bool, switch("--no-sandbox", "Run the model's code unconfined if there is no sandbox.")
]
NoReport = Annotated[bool, switch("--no-report", "Do not write report.html.")]
Until = Annotated[
    str | None, option("--until", "TIME|DURATION", "Stop cleanly by then: 07:00, or 7h30m.")
]
CONFIG = flag(
    "--config", "NAME|FILE", "A preset, or your own YAML file. Flags override it. Default: quick."
)
NAME = flag("--name", "NAME", "Label the new round.")
SUITE = flag(
    "--suite",
    "NAME|FILE",
    "The tests: a file, a folder, a benchmark such as gsm8k, NAME@VERSION or hf:…. Repeatable.",
    list[str],
)
JUDGE = flag(
    "--judge",
    "MODEL|URL",
    "The model that grades tests with a rubric. Set it up with --set judge.KEY=VALUE.",
)
ARM_FLAGS = (
    flag(
        "--engine",
        "NAME[@BUILD]",
        "llama.cpp, mlx or llama-cpp-python. BUILD is a version; for llama.cpp also 'source', "
        "or the path of your own llama-server.",
    ),
    flag("--url", "URL", "Attach to a running OpenAI-compatible server."),
    flag("--launch", "'CMD {port}'", "The command that starts an OpenAI-compatible server."),
    flag("--quant", "Q", "Q8_0, Q4_K_M, 4bit, … It is built if the model lacks it."),
    flag("--set", "KEY=VALUE", "A setting, such as temperature=0.7. Repeatable.", list[str]),
)
RUN_FLAGS = (
    Until,
    flag(
        "--max-silence",
        "DURATION",
        "Restart an engine that is silent for this long. Default: set by the model's size.",
    ),
    flag(
        "--max-temperature",
        "CELSIUS",
        "Before each pass, wait until the host has cooled to this.",
        float,
    ),
    flag(
        "--max-load",
        "CORES",
        "Before each pass, wait until other programs use at most this many cores.",
        float,
    ),
    flag(
        "--max-wait",
        "DURATION",
        "The longest wait for --max-temperature or --max-load. Default: 10m.",
    ),
    flag("--fleet", "ADDRESS", "Run on the workers of this `fleet scheduler`."),
    flag(
        "--notify",
        "URL",
        "Send a message to this Apprise URL when the round ends. Repeatable.",
        list[str],
    ),
    NoSandbox,
    NoReport,
)
INSTALL_FLAGS = (LockOption, Yes, Requantize, TrustRemoteCode)
