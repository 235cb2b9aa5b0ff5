"""Flags that several commands share, and their help."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from whybench.cli.output import terminal

if TYPE_CHECKING:
    from whybench.plan.config import Request
ModelArgument = Annotated[
    str | None,
    Argument(
        metavar="[MODEL]",
        help="A GGUF file, an MLX or safetensors folder, owner/name[:QUANT] on the hub, or a "
        "server's name for its model. Default: HuggingFaceTB/SmolLM2-135M-Instruct.",
        show_default=False,
    ),
]
RoundArgument = Annotated[
    str,
    Argument(metavar="[ROUND]", help="A name, an id or its start, a folder, latest or latest~1."),
]


def option(name: str, metavar: str, help: str) -> Any:
    return Option(name, metavar=metavar, help=help, show_default=False)


def switch(name: str, help: str) -> Any:
    return Option(name, help=help)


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


ConfigOption = Annotated[
    str | None, option("--config", "NAME|FILE", "A preset or your YAML. Flags win. Default: quick.")
]
EngineOption = Annotated[
    str | None,
    option(
        "--engine",
        "NAME[@BUILD]",
        "llama.cpp, mlx or llama-cpp-python. BUILD is a version; for llama.cpp also 'source', "
        "or the path of your own llama-server.",
    ),
]
Url = Annotated[str | None, option("--url", "URL", "Attach to a running OpenAI-compatible server.")]
Launch = Annotated[str | None, option("--launch", "'CMD {port}'", "Start and stop such a server.")]
Quant = Annotated[str | None, option("--quant", "Q", "Q8_0, Q4_K_M, 4bit, …: picked, or built.")]
Set = Annotated[list[str] | None, option("--set", "KEY=VALUE", "A setting. Repeatable.")]
LockOption = Annotated[Path | None, option("--lock", "FILE", "The pins. Default: ./whybench.lock.")]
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
NameOption = Annotated[str | None, option("--name", "NAME", "Label the new round.")]
SuiteOption = Annotated[
    list[str] | None,
    option("--suite", "NAME|FILE", "The tests; also NAME@VERSION or hf:…. Repeatable."),
]
ScorerOption = Annotated[str | None, option("--scorer", "NAME", "For tests that name none.")]
JudgeOption = Annotated[
    str | None,
    option("--judge", "MODEL|URL", "Grades the judged tests. --set judge.KEY=VALUE says more."),
]
NoSandbox = Annotated[
    bool, switch("--no-sandbox", "Run the model's code unconfined if there is no sandbox.")
]
AllowIgnored = Annotated[bool, switch("--allow-ignored", "Run although a setting has no effect.")]
Until = Annotated[
    str | None, option("--until", "TIME|DURATION", "Stop cleanly by then: 07:00, or 7h30m.")
]
MaxSilence = Annotated[
    str | None,
    option("--max-silence", "DURATION", "When an engine counts as hung. Default: by its size."),
]
MaxTemperature = Annotated[
    float | None, option("--max-temperature", "CELSIUS", "Before each pass, wait to cool to this.")
]
MaxLoad = Annotated[
    float | None,
    option("--max-load", "CORES", "Before each pass, wait for other processes to use less."),
]
MaxWait = Annotated[
    str | None, option("--max-wait", "DURATION", "The longest such wait. Default: 10m.")
]
Fleet = Annotated[
    str | None, option("--fleet", "ADDRESS", "Run on the workers of this `fleet scheduler`.")
]
NoReport = Annotated[bool, switch("--no-report", "Do not write report.html.")]
Notify = Annotated[
    list[str] | None, option("--notify", "URL", "An Apprise URL to tell of the end. Repeatable.")
]
