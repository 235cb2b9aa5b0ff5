"""What we read of an Inspect log, as .json or as .eval."""

from datetime import datetime
from pathlib import Path
from typing import Any

from whybench.errors import BadInput
from whybench.exchange.importing.foreign import Foreign, read_as
from whybench.exchange.importing.packed_json import members

HEADER, START, REDUCTIONS = "header.json", "_journal/start.json", "reductions.json"


class InspectPart(Foreign):
    text: str = ""
    reasoning: str = ""


class InspectMessage(Foreign):
    role: str = ""
    content: str | list[InspectPart] = ""

    @property
    def parts(self) -> list[InspectPart]:
        return [InspectPart(text=self.content)] if isinstance(self.content, str) else self.content

    @property
    def text(self) -> str:
        return "\n".join(part.text for part in self.parts if part.text)


class InspectChoice(Foreign):
    message: InspectMessage = InspectMessage()
    stop_reason: str = ""


class InspectUsage(Foreign):
    input_tokens: int | None = None
    output_tokens: int | None = None
    reasoning_tokens: int | None = None
    input_tokens_cache_read: int | None = None


class Output(Foreign):
    choices: list[InspectChoice] = []
    usage: InspectUsage = InspectUsage()
    time: float | None = None


class InspectScore(Foreign):
    value: Any = None
    answer: str | None = None
    sample_id: str | None = None  # in a reduction


class InspectFailure(Foreign):
    message: str = ""


class InspectSample(Foreign):
    id: str
    epoch: int = 1
    input: str | list[InspectMessage] = ""
    choices: list[str] = []
    target: str | list[str] = ""
    output: Output = Output()
    scores: dict[str, InspectScore] = {}
    started_at: datetime | None = None
    error: InspectFailure | None = None


class Reduction(Foreign):
    scorer: str
    reducer: str | None = None
    samples: list[InspectScore] = []


class InspectMetric(Foreign):
    value: Any = None


class Stated(Foreign):
    name: str
    scorer: str
    reducer: str | None = None
    metrics: dict[str, InspectMetric] = {}

    @property
    def mean(self) -> object:
        found = [m.value for name, m in self.metrics.items() if name in ("accuracy", "mean")]
        return found[0] if found else None


class InspectResults(Foreign):
    scores: list[Stated] = []
    sample_reductions: list[Reduction] = []  # where older versions keep them


class Dataset(Foreign):
    sample_ids: list[str] = []


class InspectConfig(Foreign):
    epochs_reducer: list[str] = []


class Eval(Foreign):
    created: datetime
    task: str
    task_version: str | None = None
    task_args: dict[str, Any] = {}
    dataset: Dataset = Dataset()
    model: str
    model_generate_config: dict[str, Any] = {}
    config: InspectConfig = InspectConfig()
    packages: dict[str, str] = {}
    scorers: list[dict[str, Any]] = []


class InspectStep(Foreign):
    solver: str
    params: dict[str, Any] = {}


class InspectPlan(Foreign):
    steps: list[InspectStep] = []
    config: dict[str, Any] = {}


class Log(Foreign):
    status: str = "started"
    eval: Eval
    plan: InspectPlan = InspectPlan()
    results: InspectResults = InspectResults()
    samples: list[InspectSample] = []
    reductions: list[Reduction] = []


class Reductions(Foreign):
    reductions: list[Reduction]


def is_log(content: dict[str, object]) -> bool:
    return isinstance(content.get("eval"), dict) and "version" in content


def read_archive(path: Path) -> Log:
    """A run that was killed has no header, only what it wrote at its start."""
    heads, samples, reductions = {}, [], []
    for name, content in members(path, (HEADER, START, REDUCTIONS, "samples/")):
        place = f"{path}, member {name},"
        if name in (HEADER, START):
            heads[name] = read_as(Log, content, place)
        elif name == REDUCTIONS:
            reductions = read_as(Reductions, b'{"reductions": %b}' % content, place).reductions
        else:
            samples.append(read_as(InspectSample, content, place))
    if not (log := heads.get(HEADER) or heads.get(START)):
        raise BadInput(
            f"{path} is a ZIP, but not an Inspect log: it has no {HEADER}.",
            "Unpack it, or if it is a spreadsheet, save it as CSV.",
        )
    return log.model_copy(update={"samples": samples, "reductions": reductions})
