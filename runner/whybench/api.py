"""The Python API, which the commands call too. Each function imports what it needs when it runs."""

import os
import warnings
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from whybench.errors import BadInput, Interrupted, WhybenchError, WhybenchWarning
from whybench.progress import Progress

if TYPE_CHECKING:
    from whybench.analysis.explain.results import Explanation
    from whybench.analysis.summary import RoundSummary
    from whybench.plan.config import Request

StrPath = str | os.PathLike[str]


class RoundResult:
    """A saved round. Printing it gives what `whybench show` prints."""

    def __init__(self, summary: "RoundSummary") -> None:
        from whybench.records.finding import Command

        self._folder = Path(summary.round).absolute()
        results = Path(summary.round).parent
        self._summary = summary.with_each(Command, lambda command: command.in_folder(results))

    def to_dict(self) -> dict[str, Any]:
        """Return what `whybench show --json` prints."""
        return self._summary.model_dump(mode="json")

    def trials(self) -> Iterator[dict[str, Any]]:
        """Yield the trials that count, one at a time, with the keys of trials.jsonl."""
        from whybench.store.rounds import SavedRound

        arms = {arm.name for arm in self._summary.arms}
        with _raising_our_errors():
            for trial in SavedRound.open(self._folder).stream_trials():
                if trial.arm in arms:
                    yield trial.model_dump(mode="json")

    def text(self, *, everything: bool = False) -> str:
        """Return what `whybench show` prints, or with `everything`, what `show --all` prints."""
        from whybench.reports.terminal.round import round_text

        return round_text(self._summary, everything=everything)

    def __str__(self) -> str:
        return self.text()

    def __repr__(self) -> str:
        return f"<RoundResult {self._summary.id}: {self._summary.status}>"


class ExplainResult:
    """A comparison of two rounds. Printing it gives what `whybench explain` prints."""

    def __init__(self, explanation: "Explanation", results: Path) -> None:
        from whybench.records.finding import Command

        self._explanation = explanation.with_each(Command, lambda each: each.in_folder(results))

    def to_dict(self) -> dict[str, Any]:
        """Return what `whybench explain --json` prints."""
        return self._explanation.model_dump(mode="json")

    def __str__(self) -> str:
        from whybench.reports.terminal.explain import explain_text

        return explain_text(self._explanation)


def run(model: StrPath | None = None, **config: object) -> RoundResult:
    """Run a round. The keywords are a config's keys, with `from_` for `from`.

    For example: `run("m.gguf", suite=["ops.yaml"], order=["fixed"], set={"top_k": 40})`.
    """
    from whybench.plan.options import from_mapping
    from whybench.plan.values import Origin
    from whybench.workflows.request import read_request

    keys = {"model": model, **config}.items()
    given = {key.removesuffix("_"): _as_in_yaml(value) for key, value in keys if value is not None}
    preset = given.pop("config", None)
    with _raising_our_errors():
        progress = _Warnings()
        request = read_request(from_mapping(given, Origin("whybench.run")), preset, progress)
        if request.config.options.dry_run:
            raise BadInput("dry_run gives no round to return.", "Use `whybench round --dry-run`.")
        progress.agrees = request.config.options.yes
        return run_request(request, progress)


def load(round: StrPath = "latest", *, results: StrPath = "results") -> RoundResult:
    """Open a saved round: a name, an id or its start, a folder, `latest`, or `ROUND:ARM`."""
    from whybench.workflows.show import show_round

    with _raising_our_errors():
        return RoundResult(show_round(Path(results).expanduser(), os.fspath(round), _Warnings()))


def explain(
    a: StrPath = "latest~1", b: StrPath = "latest", *, results: StrPath = "results"
) -> ExplainResult:
    """Say what differs between two rounds or arms, and why the numbers moved. Nothing is run."""
    with _raising_our_errors():
        return explain_with(os.fspath(a), os.fspath(b), {"results": results}, _Warnings())


def run_request(request: "Request", progress: Progress) -> RoundResult:
    """Do the work of `run`, and of `whybench round`."""
    from whybench.exchange.alerts import with_alerts
    from whybench.workflows.round import run_round

    urls = request.config.options.notify
    return RoundResult(with_alerts(urls, progress, lambda: run_round(request, progress)))


def explain_with(
    a: str, b: str, flags: Mapping[str, Any], progress: Progress, *, run: bool = False
) -> ExplainResult:
    """Do the work of `explain`, and of `whybench explain`."""
    from whybench.plan.config import options_of
    from whybench.workflows.explain import explain_rounds

    return ExplainResult(explain_rounds(a, b, flags, progress, run=run), options_of(flags).results)


class _Warnings(Progress):
    def warn(self, message: str) -> None:
        warnings.warn(message, WhybenchWarning, stacklevel=1)


def _as_in_yaml(value: object) -> Any:
    if isinstance(value, Mapping):
        return {str(key): _as_in_yaml(item) for key, item in value.items()}
    if isinstance(value, list | tuple | range):
        return [_as_in_yaml(item) for item in value]
    return os.fspath(value) if isinstance(value, os.PathLike) else value


@contextmanager
def _raising_our_errors() -> Iterator[None]:
    try:
        yield
    except Interrupted as error:  # a loop that catches WhybenchError must still stop at Ctrl-C
        raise KeyboardInterrupt(error.remedy) from None
    except OSError as error:
        raise WhybenchError.of(error) from error
