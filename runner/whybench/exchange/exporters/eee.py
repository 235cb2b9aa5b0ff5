"""Every Eval Ever: for each arm a record, and its samples beside it."""

import hashlib
import json
import re
from pathlib import Path
from typing import Any
from uuid import UUID

from whybench.analysis.core.scores import Score, score_of
from whybench.exchange.exporters.tables import ExportRow, SharedRound
from whybench.files.saving import write_whole
from whybench.records.digest import digest
from whybench.records.round import Arm
from whybench.records.suite import Suite
from whybench.store.redact import scrub, scrub_all, scrubber_for

SCHEMA_VERSION = "0.3.0"
COLLECTION = "whybench"
UNKNOWN = "unknown"
OWN_FIELDS = ("temperature", "top_p", "top_k", "max_tokens")
# These are files, commands and free text, which may hold anything.
WITHHELD = {"chat_template", "engine_args", "extra_body", "system_prompt"}


def write_eee(shared: SharedRound, folder: Path) -> list[Path]:
    """Write each arm that has a score in Every Eval Ever's format."""
    written = []
    for arm in shared.arms:
        trials = [trial for trial in shared.trials if trial.arm == arm.name]
        scores = (score_of(shared.record.but(suites=(s,)), trials) for s in shared.record.suites)
        results = [
            _result(arm, suite, score)
            for suite, score in zip(shared.record.suites, scores, strict=True)
            if score.value is not None
        ]
        if results:
            written += _write_arm(shared, arm, results, folder)
    return written


def _write_arm(shared: SharedRound, arm: Arm, results: list[Any], folder: Path) -> list[Path]:
    record = _record(shared, arm)
    record["evaluation_results"] = results
    # Drawn from the round, so that exporting it again replaces these files.
    origin = [shared.record.id, shared.record.created.isoformat(), arm.name]
    uuid = UUID(digest(origin)[:32], version=4)
    place = Path("data", COLLECTION, record["model_info"]["id"])
    rows = [r for r in shared.rows_of(arm) if r["score"] is not None and r["prompt"]]
    files = {}
    if rows:
        several = {
            key: t.targets for key, t in shared.record.tests_by_key().items() if t.other_targets
        }
        made = (_sample(record, row, several.get((row["suite"], row["test"]))) for row in rows)
        text = "".join(json.dumps(sample) + "\n" for sample in made)
        files[samples := place / f"{uuid}_samples.jsonl"] = text
        record["detailed_evaluation_results"] = {
            "format": "jsonl",
            "file_path": samples.as_posix(),
            "hash_algorithm": "sha256",
            "checksum": hashlib.sha256(text.encode()).hexdigest(),
            "total_rows": len(rows),
        }
    files[place / f"{uuid}.json"] = json.dumps(record, indent=1) + "\n"
    for path, text in files.items():
        write_whole(folder / path, text)
    return [folder / path for path in reversed(files)]


def _record(shared: SharedRound, arm: Arm) -> dict[str, Any]:
    record, name = shared.record, scrubber_for(shared.record)(arm.model)
    parts = [re.sub(r"[^A-Za-z0-9._-]+", "-", part).strip(".-")[:100] for part in name.split("/")]
    developer, model = [part or UNKNOWN for part in [UNKNOWN, *parts][-2:]]
    host, retrieved = record.host_of(arm), str(record.created.timestamp())
    tool, _, version = str(arm.engine.reported.get("tool", "")).partition(" ")
    if not arm.is_imported:
        tool, version = "whybench", record.whybench
    details = {
        "deployment_type": "self_deployed" if arm.weights else UNKNOWN,
        "model_availability": "open_weights" if arm.weights else UNKNOWN,
        "quant": arm.quant,
        "bits_per_weight": arm.weights and round(arm.weights.bits_per_weight, 2),
        "weights_sha256": arm.weights and arm.weights.sha256,
        "hardware": host and ", ".join([host.cpu, *host.gpus]),
    }
    engine = _texts({"name": arm.engine.engine, "version": arm.engine.version})
    return {
        "schema_version": SCHEMA_VERSION,
        "evaluation_id": f"{COLLECTION}-{digest(arm.name)[:8]}/{developer}_{model}/{retrieved}",
        "retrieved_timestamp": retrieved,
        "source_metadata": {
            "source_name": tool,
            "source_type": "evaluation_run",
            "source_organization_name": UNKNOWN,
            "evaluator_relationship": "other",
            "additional_details": {"round": scrub(record.id), "arm": shared.names[arm.name]},
        },
        "eval_library": {"name": tool, "version": version or UNKNOWN},
        "model_info": {
            "name": name,
            "id": f"{developer}/{model}",
            "developer": developer,
            "inference_engine": engine,
            "additional_details": _texts(details),
        },
    }


def _result(arm: Arm, suite: Suite, score: Score) -> dict[str, Any]:
    assert score.value is not None
    name, tests = scrub(suite.name), sum(test.counts for test in suite.tests)
    settings = arm.sent.model_dump(mode="json", exclude_none=True)
    arguments = {key: settings.pop(key) for key in OWN_FIELDS if key in settings}
    if "thinking" in settings:
        arguments["reasoning"] = settings.pop("thinking")
    others = {key: "set" if key in WITHHELD else value for key, value in settings.items()}
    protocol = {f"protocol.{key}": value for key, value in arm.requested.protocol.given().items()}
    details: dict[str, Any] = {"score": score.value / 100}
    if score.interval and tests > 1:
        low, high = score.interval
        details["uncertainty"] = {
            "confidence_interval": {
                "lower": low / 100,
                "upper": high / 100,
                "confidence_level": 0.95,
            },
            "num_samples": tests - score.tests_left_out,
        }
    about = {"version": suite.version, "tests_left_out": score.tests_left_out}
    return {
        "evaluation_result_id": name,
        "evaluation_name": name,
        "source_data": {
            "dataset_name": name,
            "source_type": "other",
            "additional_details": _texts(about | {"prompts_sha256": suite.prompts_sha256}),
        },
        "metric_config": {
            "metric_id": "whybench.score",
            "metric_name": "mean grade, weighted by points",
            "lower_is_better": False,
            "score_type": "continuous",
            "min_score": 0,
            "max_score": 1,
        },
        "score_details": details,
        "generation_config": {
            "generation_args": arguments,
            "additional_details": _texts(others | protocol | {"ignored": [*arm.ignored] or None}),
        },
    }


def _sample(
    record: dict[str, Any], row: ExportRow, targets: tuple[str, ...] | None
) -> dict[str, Any]:
    references = map(scrub, targets) if targets else filter(None, [row["target"]])
    asked, answered = row["prompt_tokens"], row["completion_tokens"]
    times = {"latency_ms": row["total_s"], "time_to_first_token_ms": row["first_token_s"]}
    sample = {
        "schema_version": SCHEMA_VERSION,
        "evaluation_id": record["evaluation_id"],
        "model_id": record["model_info"]["id"],
        "evaluation_name": row["suite"],
        "evaluation_result_id": row["suite"],
        "sample_id": row["test"],
        "interaction_type": "single_turn",
        "input": {"raw": row["prompt"], "reference": list(references)},
        "output": {"raw": [row["reply"] or ""]},
        "answer_attribution": [
            {
                "turn_idx": 0,
                "source": "output.raw",
                "extracted_value": row["answer"] or "",
                "extraction_method": record["eval_library"]["name"],
                "is_terminal": True,
            }
        ],
        "evaluation": {"score": row["score"], "is_correct": row["score"] == 1},
        "performance": {key: 1000 * time for key, time in times.items() if time is not None},
        "metadata": _texts({key: row[key] for key in ("outcome", "pass", "order", "position")}),
    }
    if row["choices"]:
        sample["input"]["choices"] = row["choices"].split("\n")
    if row["reasoning"]:
        sample["output"]["reasoning_trace"] = [row["reasoning"]]
    if asked is not None and answered is not None:
        counts = {"input": asked, "output": answered, "total": asked + answered}
        sample["token_usage"] = {f"{key}_tokens": count for key, count in counts.items()}
    return sample


def _texts(details: dict[str, Any]) -> dict[str, str]:
    """Turn details into text, which is all that the schema takes where it has no field."""
    return {
        key: scrub(value) if isinstance(value, str) else json.dumps(scrub_all(value))
        for key, value in details.items()
        if value is not None
    }
