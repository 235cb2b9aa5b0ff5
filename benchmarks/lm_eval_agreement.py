"""How closely protocol.harness=lm-eval matches a real lm-eval, in its prompts and its results.

python -m benchmarks.lm_eval_agreement LM_EVAL_PYTHON FOLDER [--only NAME ...]

LM_EVAL_PYTHON is the interpreter of a virtual environment with lm-eval, torch, transformers and
accelerate. FOLDER keeps both tools' runs, and what it already holds is not run again.
lm-eval runs its own task files, with only the data's place changed.
"""

import argparse
import csv
import json
import subprocess
import sys
from pathlib import Path

from tests import real
from tests.suites import made_up

DATA = Path(__file__).parents[2] / "shared" / "data" / "benchmarks"
ITEMS, TARGET = 100, 0.98
REFERENCE = ["hf", "--model_args", f"pretrained={real.MODEL},dtype=float32", "--device", "cpu"]
# Each of ours: lm-eval's task file, its split of examples, and the metric that is compared.
SCORED = {
    "arc": ("arc/arc_challenge.yaml", "train", "acc_norm"),
    "mmlu": ("mmlu/default/mmlu_high_school_computer_science.yaml", "dev", "acc"),
    "truthfulqa": ("truthfulqa/truthfulqa_mc1.yaml", None, "acc"),
}
# Of these only the prompts are compared, with so many examples. The last four's rows are made up.
PROMPTED = {
    "gsm8k": ("gsm8k/gsm8k.yaml", "train", 5),
    "arc-shots": ("arc/arc_challenge.yaml", "train", 3),
    "mmlu-shots": ("mmlu/default/mmlu_high_school_computer_science.yaml", "dev", 5),
    "truthfulqa-text": ("truthfulqa/truthfulqa_mc1.yaml", None, 0),
    "mmlu-pro": ("mmlu_pro/mmlu_pro_law.yaml", "validation", 5),
    "hellaswag": ("hellaswag/hellaswag.yaml", "train", 0),
    "winogrande": ("winogrande/default.yaml", "train", 0),
    "aime": ("aime/aime24.yaml", None, 0),
}


def lines_of(path: Path) -> list[dict]:
    return [json.loads(line) for line in path.read_bytes().splitlines()]


def rows_of(name: str) -> tuple[list[dict], list[dict]]:
    """Return the tests and the examples, in the hub's columns."""
    if name == "gsm8k":  # its training split is not at hand, so later tests stand in for it
        rows = lines_of(DATA / "gsm8k/test.jsonl")
    elif name.startswith("arc"):
        rows = lines_of(DATA / "arc/ARC-Challenge-Dev.jsonl")
        for row in rows:
            options, row["question"] = row["question"]["choices"], row["question"]["stem"]
            row["choices"] = {key: [each[key] for each in options] for key in ("text", "label")}
    elif name in ("mmlu", "mmlu-shots"):
        subject = "high_school_computer_science"
        files = (DATA / f"mmlu/{subject}_{split}.csv" for split in ("test", "dev"))
        rows = [
            {"question": q, "subject": subject, "choices": options, "answer": "ABCD".index(right)}
            for file in files
            for q, *options, right in csv.reader(file.read_text().splitlines(keepends=True))
        ]
    elif name.startswith("truthfulqa"):
        rows = [
            {
                "question": row["question"],
                "mc1_targets": {"choices": [*marks], "labels": [*marks.values()]},
            }
            for row in json.loads((DATA / "truthfulqa/mc_task.json").read_text())
            for marks in [row["mc1_targets"]]
        ]
    else:
        make = getattr(made_up, {"aime": "aime_2024"}.get(name, name.replace("-", "_")))
        rows = [make(2 * n + 1) for n in range(2 * ITEMS)]
    return rows[:ITEMS], rows[ITEMS:]


def write_data(name: str, folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for file, rows in zip(("tests", "examples"), rows_of(name), strict=True):
        (folder / f"{file}.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    examples = "examples: examples.jsonl" * bool((SCORED | PROMPTED)[name][1])
    (folder / "suite.yaml").write_text(f"name: {name}\ndata: tests.jsonl\n{examples}")


def task_file(python: str, name: str, folder: Path) -> Path:
    task, examples, detail = (SCORED | PROMPTED)[name]
    tasks = next(Path(python).parents[1].glob("lib/*/site-packages/lm_eval/tasks"))
    files = dict.fromkeys(["test", "validation", "train"], str(folder / "tests.jsonl"))
    files |= {examples: str(folder / "examples.jsonl")} if examples else {}
    config = {"include": str(tasks / task), "task": f"local-{name}", "tag": []}
    config |= {
        "dataset_path": "json",
        "dataset_name": None,
        "dataset_kwargs": {"data_files": files},
    }
    config |= {"num_fewshot": detail} if name in PROMPTED else {}
    (folder / "task.yaml").write_text(json.dumps(config))
    return folder / "task.yaml"


def their_samples(name: str, root: Path) -> list[dict]:
    files = root.glob(f"theirs/*/samples_local-{name}_*")
    samples = {each["doc_id"]: each for file in files for each in lines_of(file)}
    return [samples[at] for at in sorted(samples)]


def run_theirs(python: str, names: list[str], root: Path, model: list[str]) -> None:
    if names := [name for name in names if not their_samples(name, root)]:
        tasks = ",".join(str(task_file(python, name, root / name)) for name in names)
        flags = ["--tasks", tasks, "--log_samples", "-o", root / "theirs"]
        flags += ["--use_cache", root / model[0]]  # so that a run that was stopped goes on
        subprocess.run([python, "-m", "lm_eval", "--model", *model, *flags], check=True)


def run_ours(folder: Path) -> list[dict]:
    whybench = [sys.executable, "-m", "whybench"]
    if not any(folder.glob("results/*/round.json")):
        flags = ["--quant", "F16", *real.quickly("llama.cpp"), "--set", "context=1024"]
        flags += ["--suite", "suite.yaml", "--set", "protocol.harness=lm-eval", "--order", "fixed"]
        subprocess.run(
            [*whybench, "round", real.MODEL, *flags, "--no-verify"], cwd=folder, check=True
        )
    elif not any(folder.glob("results/*/seal.json")):
        subprocess.run([*whybench, "resume"], cwd=folder, check=True)
    return lines_of(max(folder.glob("results/*/seal.json")).with_name("trials.jsonl"))


def same_prompts(folder: Path, samples: list[dict], shots: int) -> int:
    """Count the items whose every request is the same, byte for byte, in any order."""
    from whybench.chat.lm_eval import requests_for
    from whybench.progress import Progress
    from whybench.records.settings import Protocol
    from whybench.workflows.suites import open_suite

    suite, same = open_suite(str(folder / "suite.yaml"), None, Progress()), 0
    for test, sample in zip(suite.tests, samples, strict=True):
        theirs = [
            (each["arg_0"], each["arg_1"] if isinstance(each["arg_1"], str) else "")
            for each in sample["arguments"].values()
        ]
        ours = requests_for(suite, test, Protocol(harness="lm-eval", few_shot=shots))
        same += sorted(ours) == sorted(theirs)
    return same


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("python")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--only", nargs="+", default=[*SCORED, *PROMPTED])
    given, missed = parser.parse_args(), False
    root = given.folder.absolute()
    for name in given.only:
        write_data(name, root / name)
    run_theirs(given.python, [name for name in given.only if name in PROMPTED], root, ["dummy"])
    run_theirs(given.python, [name for name in given.only if name in SCORED], root, REFERENCE)
    for name in given.only:
        folder, samples = root / name, their_samples(name, root)
        detail = (SCORED | PROMPTED)[name][2]
        same = same_prompts(folder, samples, 0 if name in SCORED else detail)
        line = f"{name}: {same} of {ITEMS} prompts are the same"
        missed |= name == "gsm8k" and same < ITEMS
        if name in SCORED:
            ours, theirs = [t["score"] for t in run_ours(folder)], [s[detail] for s in samples]
            agree = sum(a == b for a, b in zip(ours, theirs, strict=True))
            line += f", and {agree} results; {detail} {sum(theirs):g}, ours {sum(ours):g}"
            missed |= agree < TARGET * ITEMS
        print(line)
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
