"""Each harness, set up to ask the same tests of one server, one at a time."""

import json
import sys
from pathlib import Path

from whybench.progress import Progress
from whybench.system.installs.python import python_environment

HERE = Path(__file__).parent
# Nothing may be fetched, reported or checked for updates while a harness is timed.
QUIET = dict.fromkeys(
    ["HF_HUB_OFFLINE", "HF_DATASETS_OFFLINE", "HF_HUB_DISABLE_TELEMETRY", "DO_NOT_TRACK"], "1"
) | {"WANDB_MODE": "disabled", "LOCAL_API_KEY": "none", "OPENAI_API_KEY": "none"}

LM_EVAL_TASK = {
    "task": "crates",
    "dataset_path": "json",
    "dataset_kwargs": {"data_files": {"test": "tests.jsonl"}},
    "test_split": "test",
    "output_type": "generate_until",
    "doc_to_text": "question",
    "doc_to_target": "target",
    "generation_kwargs": {"until": []},
    "metric_list": [{"metric": "exact_match"}],
}
INSPECT_TASK = """
from inspect_ai import Task, task
from inspect_ai.dataset import FieldSpec, json_dataset
from inspect_ai.scorer import match

@task
def crates():
    tests = json_dataset("tests.jsonl", FieldSpec(input="question", target="target"))
    return Task(dataset=tests, scorer=match(numeric=True))
"""


def write_tests(folder, count):
    questions = [f"Of {n + 42} crates, {n} are sold. How many are left?" for n in range(count)]
    rows = [{"question": question, "target": "42"} for question in questions]
    (folder / "tests.jsonl").write_text("\n".join(map(json.dumps, rows)))
    (folder / "crates.yaml").write_text(json.dumps(LM_EVAL_TASK))
    (folder / "crates.py").write_text(INSPECT_TASK)
    # tool-eval-bench takes plain questions only as its own copy of GSM8K.
    as_gsm8k = [
        {"index": index, "question": question, "raw_answer": "#### 42", "ground_truth": 42}
        for index, question in enumerate(questions)
    ]
    (folder / "data/gsm8k").mkdir(parents=True)
    (folder / "data/gsm8k/test.jsonl").write_text("\n".join(map(json.dumps, as_gsm8k)))


def bare_loop(url, _):
    return [sys.executable, HERE / "bare_loop.py", url, "tests.jsonl"]


def whybench(url, _):
    program = Path(sys.executable).with_name("whybench")
    flags = f"--url {url} --suite tests.jsonl --scorer number --order fixed --no-report"
    return [program, "round", *flags.split()]


def tool_eval_bench(url, count):
    flags = f"--base-url {url}/v1 --model instant --gsm8k-only --gsm8k-shots 0 "
    flags += f"--gsm8k-limit {count} --no-live --no-probe-engine --no-warmup"
    return [installed("tool-eval-bench", "tool-eval-bench==3.0.0"), *flags.split()]


def lm_eval(url, _):
    flags = "run --model local-chat-completions --apply_chat_template --tasks crates "
    flags += f"--model_args model=instant,base_url={url}/v1/chat/completions "
    flags += "--include_path . --log_samples --output_path lm-eval"
    return [installed("lm-eval", "lm-eval[api]==0.4.13"), *flags.split()]


def inspect(url, _):
    flags = f"eval crates.py --model openai-api/local/instant --model-base-url {url}/v1 "
    flags += "--max-connections 1 --display none"
    return [installed("inspect", "inspect-ai==0.3.298", "openai"), *flags.split()]


def installed(program, *requirements):
    return python_environment(f"peer-{program}", requirements, Progress()).program(program)


PEERS = {"tool-eval-bench": tool_eval_bench, "lm-eval": lm_eval, "Inspect": inspect}
HARNESSES = {"bare httpx loop": bare_loop, "whybench": whybench, **PEERS}
