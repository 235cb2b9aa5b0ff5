"""llama-bench's rows. Each set of parameters is an arm, and each repetition a trial."""

import re
from datetime import datetime
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any

from pydantic import ConfigDict, Field

from whybench.exchange.importers.draft import Draft, imported_arm
from whybench.exchange.importers.foreign import Foreign, read_each
from whybench.plan.arms import ONLY_ARM
from whybench.plan.rescoring import stand_in_prompt
from whybench.records.round import Arm
from whybench.records.suite import Test

TOOL = "llama-bench"
CAVEAT = "without tokenising, sampling and HTTP, so not comparable with speeds from a server"
MEASURED = ("avg_ns", "stddev_ns", "stddev_ts", "samples_ns")
SWITCH = {"true": True, "1": True, "false": False, "0": False}  # -1 leaves it to the engine
QUANT = re.compile(r"\b(?:I?Q\d\w*|TQ\d\w*|B?F16|F32|MXFP4)\b(?: - (?P<size>[SML]))?")
Rate = Annotated[float, Field(gt=0)]
TokenCount = Annotated[int, Field(ge=0, lt=2**31)]


class BenchRow(Foreign):
    model_config = ConfigDict(extra="allow")  # the parameters differ from build to build
    n_prompt: TokenCount = 0
    n_gen: TokenCount = 0
    n_depth: TokenCount = 0
    test_time: datetime | None = None
    avg_ts: Rate
    samples_ts: list[Rate] = []

    @property
    def parameters(self) -> dict[str, str]:
        """Return the parameters as the CSV spells them, so that every format gives the same arm."""
        found = {k: v for k, v in (self.model_extra or {}).items() if k not in MEASURED}
        found["model_filename"] = PureWindowsPath(str(found.get("model_filename", ""))).name
        return {k: str(int(v) if isinstance(v, bool) else v) for k, v in found.items()}


def is_row(content: dict[str, object]) -> bool:
    return {"avg_ts", "n_gen"} <= content.keys()


def read_rows(path: Path, content: list[object]) -> Draft:
    rows = read_each(BenchRow, content, path)
    draft = Draft(path.stem, rows[0].test_time, source=TOOL)
    setups = [row.parameters for row in rows]
    keys = dict.fromkeys(key for setup in setups for key in setup)
    varied = [key for key in keys if len({setup.get(key) for setup in setups}) > 1]
    if "model_filename" in varied:  # the rest of what is said of a model follows from it
        varied = [key for key in varied if key == "model_filename" or not key.startswith("model_")]
    for row, setup in zip(rows, setups, strict=True):
        name = ",".join(f"{key}={setup.get(key)}" for key in varied) or ONLY_ARM
        arm, test = draft.arms.get(name) or _arm(name, setup), _test(row)
        for rate in row.samples_ts or [row.avg_ts]:
            draft.add(arm, TOOL, test, **_trial_fields(row, rate))
    return draft


def _test(row: BenchRow) -> Test:
    sizes = [f"{kind}{size}" for kind, size in (("pp", row.n_prompt), ("tg", row.n_gen)) if size]
    id = "+".join(sizes) + (f" @ d{row.n_depth}" if row.n_depth else "")
    prompt = stand_in_prompt(TOOL, id)
    return Test(id=id, input=prompt, target="", scorer=TOOL, measure="speed", max_tokens=row.n_gen)


def _trial_fields(row: BenchRow, rate: float) -> dict[str, Any]:
    """Return a row's trial fields. A prompt with a generation has one rate, neither of ours."""
    return {
        "outcome": "scored",
        "why": f"timed by {TOOL}, {CAVEAT}",
        "started": row.test_time,
        "prompt_tokens": row.n_depth + row.n_prompt,
        "cached_tokens": row.n_depth if row.n_prompt else None,  # read before the clock started
        "completion_tokens": row.n_gen,
        "total_s": (row.n_prompt + row.n_gen) / rate,
        "prompt_tokens_per_s": None if row.n_gen else rate,
        "decode_tokens_per_s": None if row.n_prompt else rate,
        "speed_source": "engine",
    }


def _arm(name: str, setup: dict[str, str]) -> Arm:
    rest = dict(setup)
    layers, caches = rest.pop("n_gpu_layers", None), (rest.get("type_k"), rest.get("type_v"))
    settings = {
        "threads": rest.pop("n_threads", None),
        "gpu_layers": "all" if layers == "-1" else layers,
        "flash_attention": SWITCH.get(rest.pop("flash_attn", "").lower()),
        "kv_cache_type": caches[0] if caches[0] == caches[1] else None,
    }
    quant = QUANT.search(rest.get("model_type", ""))
    model = rest.pop("model_filename").removesuffix(".gguf")
    version, commit = rest.pop("build_number", None), rest.pop("build_commit", None)
    reported = {
        "tool": TOOL,
        "speeds": CAVEAT,
        "quant": quant and quant[0].replace(" - ", "_"),
        "cpu": rest.pop("cpu_info", None),
        "gpu": rest.pop("gpu_info", None),
        "parameters": rest,
    }
    return imported_arm(
        name, model, reported, settings, engine="llama.cpp", version=version, commit=commit
    )
