"""lm-evaluation-harness: a results file, and a file of samples for each task beside it.

Each metric under each filter grades the same replies, and becomes an arm.
"""

import json
import re
from collections import defaultdict
from contextlib import suppress
from datetime import datetime
from pathlib import Path
from statistics import fmean
from string import ascii_uppercase
from typing import Any

from pydantic import ConfigDict, Field

from whybench.chat.reasoning import split_reasoning
from whybench.exchange.importers.draft import Draft, imported_arm, whole_benchmark
from whybench.exchange.importers.foreign import Foreign, as_share, check_against, read_as, read_each
from whybench.files.json_files import read_json_values
from whybench.plan.arms import ONLY_ARM
from whybench.plan.rescoring import stand_in_prompt
from whybench.progress import Progress
from whybench.records.digest import digest
from whybench.records.round import Arm
from whybench.records.settings import Protocol
from whybench.records.suite import Test
from whybench.units import whole_characters

TOOL = "lm-eval"
SAMPLES_NAME = re.compile(r"samples_(?P<task>.+)_(?P<date>\d{4}-\d\d-\d\dT[\d.-]+)\.jsonl(\.gz)?")
ENGINES = {"hf": "transformers", "vllm": "vllm", "sglang": "sglang"}  # the rest may be anything
SETTING_NAMES = {
    "max_gen_toks": "max_tokens",
    "until": "stop",
    "repetition_penalty": "repeat_penalty",
}
SCORING_KEYS = ("process_results", "filter_list", "metric_list")


class LmEvalRun(Foreign):
    model_args: dict[str, Any] | str = {}
    gen_kwargs: dict[str, Any] | str = {}
    batch_size: str | None = None
    model_dtype: str | None = None
    model_sha: str | None = None


class LoggedTask(Foreign):
    model_config = ConfigDict(extra="allow")
    num_fewshot: int = 0
    output_type: str | None = None
    generation_kwargs: dict[str, Any] = {}


class LmEvalResults(Foreign):
    results: dict[str, dict[str, Any]] = {}
    group_subtasks: dict[str, list[str]] = {}
    configs: dict[str, LoggedTask] = {}
    versions: dict[str, str | None] = {}
    higher_is_better: dict[str, dict[str, bool | None]] = {}
    sizes: dict[str, dict[str, int]] = Field({}, alias="n-samples")
    config: LmEvalRun = LmEvalRun()
    date: datetime | None = None
    lm_eval_version: str = ""
    model_source: str = ""
    model_name: str | None = None
    system_instruction: str | None = None
    chat_template_sha: str | None = None


class LmEvalSample(Foreign):
    model_config = ConfigDict(extra="allow")  # each metric is a key
    doc_id: str
    doc: dict[str, Any] = {}
    target: Any = ""
    arguments: dict[str, dict[str, Any]] | list[list[Any]] = []
    resps: list[Any] = []
    filtered_resps: list[Any] = []
    filter: str = "none"
    metrics: list[str] = []
    prompt_hash: str | None = None

    @property
    def requests(self) -> list[list[Any]]:
        if isinstance(self.arguments, dict):
            return [list(request.values()) for request in self.arguments.values() if request]
        return [request for request in self.arguments if request]


def is_results(content: dict[str, object]) -> bool:
    return isinstance(content.get("results"), dict) and bool({"configs", "n-shot"} & {*content})


def is_sample(content: dict[str, object]) -> bool:
    return {"doc_id", "resps"} <= content.keys()


def results_beside(samples: Path) -> Path | None:
    name = SAMPLES_NAME.fullmatch(samples.name)
    found = sorted(samples.parent.glob(f"results_{name['date']}.json*")) if name else []
    return found[0] if found else None


def read_results(path: Path, content: object, progress: Progress) -> Draft:
    names = ((SAMPLES_NAME.fullmatch(file.name), file) for file in sorted(path.parent.iterdir()))
    files = {name["task"]: file for name, file in names if name and name["date"] in path.name}
    return _draft(path, read_as(LmEvalResults, content, path), files, progress)


def read_lone_samples(path: Path, progress: Progress) -> Draft:
    progress.warn(f"No results file is beside {path}, so its model and settings are unknown.")
    task = name["task"] if (name := SAMPLES_NAME.fullmatch(path.name)) else TOOL
    return _draft(path, LmEvalResults(results={task: {}}), {task: path}, progress)


def _draft(path: Path, run: LmEvalResults, files: dict[str, Path], progress: Progress) -> Draft:
    draft = Draft(path.absolute().parent.name, run.date, source=TOOL)
    draft.versions = {task: version for task, version in run.versions.items() if version}
    rows: defaultdict[str, list[tuple[str, Test, dict[str, Any]]]] = defaultdict(list)
    for task in (task for task in run.results if not run.group_subtasks.get(task)):
        if task in files:
            graded = _by_sample(task, run, files[task], progress)
        else:
            progress.warn(
                f"{path} has no samples of {task} beside it, so only the total is imported."
            )
            graded = _as_a_whole(task, run, progress)
        for grading, test, recorded in graded:
            rows[grading].append((task, test, recorded))
    for grading, own in rows.items():
        arm = _arm(run, grading, alone=len(rows) == 1)
        for task, test, recorded in own:
            draft.add(arm, task, test, why=f"{TOOL}'s {grading}", **recorded)
    return draft


Graded = list[tuple[str, Test, dict[str, Any]]]


def _as_a_whole(task: str, run: LmEvalResults, progress: Progress) -> Graded:
    test = whole_benchmark(task, max(1, run.sizes.get(task, {}).get("effective", 1)))
    return [
        (key.removesuffix(",none"), test, {"score": as_share(value)})
        for key, value in run.results[task].items()
        if "," in key and "_stderr," not in key and _is_score(task, key, [value], run, progress)
    ]


def _by_sample(task: str, run: LmEvalResults, path: Path, progress: Progress) -> Graded:
    samples = read_each(LmEvalSample, read_json_values(path), path)
    stated = [key.partition(",")[0] for key in run.results[task] if "," in key]
    values: defaultdict[str, list[tuple[LmEvalSample, object]]] = defaultdict(list)
    for sample in samples:
        extra = sample.model_extra or {}
        for metric in dict.fromkeys(sample.metrics or stated):
            if metric in extra:
                values[f"{metric},{sample.filter}"].append((sample, extra[metric]))
    tests = _tests(task, run.configs.get(task, LoggedTask()), samples)
    graded: Graded = []
    for key, own in values.items():
        if _is_score(task, key, [value for _, value in own], run, progress):
            shares = [as_share(value) or 0 for _, value in own]
            check_against(run.results[task].get(key), fmean(shares), f"{task}'s {key}", progress)
            graded += [
                (key.removesuffix(",none"), tests[sample.doc_id], _trial_fields(sample, share))
                for (sample, _), share in zip(own, shares, strict=True)
            ]
    return graded


def _is_score(
    task: str, key: str, values: list[object], run: LmEvalResults, progress: Progress
) -> bool:
    lower_is_better = run.higher_is_better.get(task, {}).get(key.partition(",")[0]) is False
    if lower_is_better or None in map(as_share, values):
        progress.warn(f"Left out {task}'s {key}, which is not a grade from 0 (wrong) to 1 (right).")
        return False
    return True


def _tests(task: str, config: LoggedTask, samples: list[LmEvalSample]) -> dict[str, Test]:
    docs = {sample.doc_id: sample for sample in samples}  # there is a row for each filter
    own_ids = {key: str(sample.doc.get("id", key)) for key, sample in docs.items()}
    ids = own_ids if len({*own_ids.values()}) == len(docs) else {key: key for key in docs}
    # Older versions write a function as its address in memory, which differs from run to run.
    scoring = json.dumps([(config.model_extra or {}).get(key) for key in SCORING_KEYS])
    definition = digest(re.sub(r" at 0x\w+", "", scoring))
    tests = {}
    for key in sorted(docs, key=lambda key: (len(key), key)):
        requests, target = docs[key].requests, str(docs[key].target)
        choices = [r[1].strip() for r in requests if r[1:] and isinstance(r[1], str)]
        if choices[1:] and target in map(str, range(min(len(choices), len(ascii_uppercase)))):
            target = ascii_uppercase[int(target)]
        tests[key] = Test(
            id=ids[key],
            input=(requests and _question(requests[0][0])) or stand_in_prompt(task, key),
            target=target,
            choices=choices if choices[1:] else (),
            scorer=TOOL,
            options={"definition": definition},
        )
    return tests


def _question(prompt: object) -> str:
    """Return the last question. A chat is logged as JSON, with the examples as earlier turns."""
    text = _first_text(prompt) or ""
    with suppress(ValueError, TypeError, LookupError, RecursionError):
        asked = [turn["content"] for turn in json.loads(text) if turn["role"] == "user"][-1]
        return whole_characters(str(asked))
    return text


def _trial_fields(sample: LmEvalSample, score: float) -> dict[str, Any]:
    recorded: dict[str, Any] = {"score": score, "request_sha256": sample.prompt_hash}
    # A request for a likelihood has a continuation in the place of the settings, and no reply.
    if all(isinstance(request[-1], dict) for request in sample.requests):
        split = split_reasoning(_first_text(sample.resps) or "")
        answer = None if sample.filter == "none" else _first_text(sample.filtered_resps)
        recorded |= {"reply": split.answer, "reasoning": split.reasoning, "answer": answer}
        if answer == "[invalid]" and not score:  # what a filter leaves when it finds nothing
            recorded |= {"outcome": "unparsed", "answer": None}
    return recorded


def _first_text(value: object) -> str | None:
    while isinstance(value, list) and value:
        value = value[0]
    return value if isinstance(value, str) else None


def _arm(run: LmEvalResults, grading: str, *, alone: bool) -> Arm:
    """Make the arm, with the settings on which all the tasks agree."""
    tasks = list(run.configs.values()) or [LoggedTask()]
    first, *others = [task.generation_kwargs for task in tasks if task.generation_kwargs] or [{}]
    shared = {k: v for k, v in first.items() if all(other.get(k) == v for other in others)}
    asked = shared | _pairs(run.config.gen_kwargs)
    settings = {SETTING_NAMES.get(key, key): value for key, value in asked.items() if value != []}
    shots = {task.num_fewshot for task in tasks}
    by_likelihood = all(task.output_type == "multiple_choice" for task in tasks)
    protocol = Protocol().but(
        few_shot=min(shots) if len(shots) == 1 and 0 <= min(shots) <= 100 else 0,
        scoring="likelihood" if by_likelihood else "generate",
    )
    arguments = _pairs(run.config.model_args)
    reported = {
        "tool": f"{TOOL} {run.lm_eval_version}".strip(),
        "scorer": grading,
        "backend": run.model_source,
        "quant": arguments.get("quantization") or run.config.model_dtype,
        "digest": run.config.model_sha,
        "batch_size": run.config.batch_size,
        "few_shot": {n: task.num_fewshot for n, task in run.configs.items() if len(shots) > 1},
        "model_args": {key: value for key, value in arguments.items() if key != "base_url"},
    }
    model = run.model_name or arguments.get("pretrained") or arguments.get("model")
    return imported_arm(
        ONLY_ARM if alone else grading,
        str(model) if model else None,
        reported,
        settings | {"system_prompt": run.system_instruction},
        protocol,
        engine=ENGINES.get(run.model_source),
    ).but(template_sha256=run.chat_template_sha)


def _pairs(arguments: dict[str, Any] | str) -> dict[str, Any]:
    """Read arguments, which older versions keep as they were typed: `a=1,b=2`."""
    if isinstance(arguments, dict):
        return arguments
    return dict(re.findall(r"(?:^|,)\s*(\w+)=([^,]*)", arguments))
