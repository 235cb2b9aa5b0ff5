"""What we read of an Inspect log, as .json or as .eval."""

import copy
import zlib
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from pydantic import AliasChoices, AliasPath, Field
from zstandard import ZstdDecompressor, ZstdError

from whybench.errors import BadInput
from whybench.exchange.importers.foreign import Foreign, nested, read_as
from whybench.files.text import MAX_BYTES, MAX_ROWS, MAX_VALUES
from whybench.units import format_bytes

HEADER, START, REDUCTIONS = "header.json", "_journal/start.json", "reductions.json"
ZIP_SIGNATURE = b"PK\x03\x04"
ZIP_ZSTANDARD = 93  # which zipfile reads only from Python 3.14
MAX_PACKED_BYTES = 500_000_000
MAX_UNPACKED_BYTES = 4_000_000_000
MAX_RATIO = 200  # logs shrink about tenfold
_MEANS = [AliasPath("metrics", name, "value") for name in ("accuracy", "mean")]
DAMAGE = (BadZipFile, ZstdError, zlib.error, EOFError, OSError, RuntimeError, ValueError)


class InspectPart(Foreign):
    text: str = ""
    reasoning: str = ""


class InspectMessage(Foreign):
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


class Output(Foreign):
    """A sample's reply. The figures go by the names that a trial has for them."""

    choices: list[InspectChoice] = []
    prompt_tokens: int | None = nested("usage", "input_tokens")
    cached_tokens: int | None = nested("usage", "input_tokens_cache_read")
    completion_tokens: int | None = nested("usage", "output_tokens")
    reasoning_tokens: int | None = nested("usage", "reasoning_tokens")
    total_s: float | None = nested("time")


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


class Stated(Foreign):
    name: str
    scorer: str
    reducer: str | None = None
    mean: Any = Field(None, validation_alias=AliasChoices(*_MEANS))


class InspectResults(Foreign):
    scores: list[Stated] = []
    sample_reductions: list[Reduction] = []  # where older versions keep them


class Eval(Foreign):
    created: datetime
    task: str
    task_version: str | None = None
    task_args: dict[str, Any] = {}
    sample_ids: list[str] | None = nested("dataset", "sample_ids")
    model: str
    model_generate_config: dict[str, Any] = {}
    reducers: list[str] | None = nested("config", "epochs_reducer")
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
    """Read a .eval log. A run that was killed has no header, only what it wrote at its start."""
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


def members(path: Path, prefixes: tuple[str, ...]) -> Iterator[tuple[str, bytes]]:
    """Return an archive's names and contents. Of two with one name, the later counts."""
    packed = path.stat().st_size
    _check(path, packed <= MAX_PACKED_BYTES, f"it is over {format_bytes(MAX_PACKED_BYTES)}")
    try:
        with ZipFile(path) as archive:
            listed = archive.infolist()
            _check(path, len(listed) <= MAX_ROWS, f"it has over {MAX_ROWS:,} members")
            wanted = {m.filename: m for m in listed if m.filename.startswith(prefixes)}
            most = min(MAX_UNPACKED_BYTES, max(MAX_BYTES, MAX_RATIO * packed))
            total = sum(member.file_size for member in wanted.values())
            _check(path, total <= most, f"it unpacks to over {format_bytes(most)}")
            for name, member in wanted.items():
                fits = member.file_size <= MAX_BYTES
                _check(path, fits, f"a member is over {format_bytes(MAX_BYTES)}")
                if name.endswith(".json"):
                    content = _unpack(archive, member)
                    _check(path, content.count(b",") <= MAX_VALUES, "a member has too many values")
                    yield name, content
    except DAMAGE as error:
        raise BadInput(
            f"{path} is a damaged or cut-off archive: {error}.", "Copy or download it again."
        ) from None


def _unpack(archive: ZipFile, member: ZipInfo) -> bytes:
    """Unpack a member, and never more than the size that it states."""
    if member.compress_type in (ZIP_STORED, ZIP_DEFLATED):
        with archive.open(member) as file:
            return file.read(member.file_size + 1)
    if member.compress_type != ZIP_ZSTANDARD:
        raise BadZipFile("its compression is neither deflate nor zstd")
    raw = copy.copy(member)
    raw.compress_type, raw.file_size = ZIP_STORED, member.compress_size
    del raw.CRC  # which is of the unpacked bytes
    with archive.open(raw) as file:
        reader = ZstdDecompressor().stream_reader(file, read_across_frames=True)
        content = reader.read(member.file_size + 1)
    if zlib.crc32(content) != member.CRC:
        raise BadZipFile(f"{member.filename} fails its checksum")
    return content


def _check(path: Path, holds: bool, breach: str) -> None:
    if not holds:
        raise BadInput(
            f"{path} is too large: {breach}, which is the limit.",
            "Check that it is the file you meant, or run fewer samples at a time.",
        )
