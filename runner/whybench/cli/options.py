"""Flags that several commands share, and their help."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Context, Option

from whybench.cli.progress import terminal

if TYPE_CHECKING:
    from whybench.plan.request import Request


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


ModelArgument = Annotated[
    str | None,
    Argument(
        metavar="[MODEL]",
        help="A GGUF file, an MLX or safetensors folder, owner/name[:QUANT] on the hub, or a "
        "server's name for its model. Default: HuggingFaceTB/SmolLM2-135M-Instruct.",
        show_default=False,
    ),
]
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
