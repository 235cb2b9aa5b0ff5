"""Made-up rows in each benchmark's columns on the hub, and the files that hold them there."""


def gsm8k(n):
    return {"question": f"What is {n} and 1000?", "answer": f"Add them.\n#### {n + 1000:,}"}


def mmlu(n):
    subject = ["world_religions", "anatomy"][n % 2]
    return {"question": f"Q{n}? ", "subject": subject, "choices": [*"wxyz"], "answer": 1}


def mmlu_pro(n):
    return {
        "question_id": n,
        "question": f"Q{n}?",
        "options": [*"wxyz"],
        "answer": "B",
        "answer_index": 1,
        "cot_content": "A: Let's think step by step. It is x. The answer is (B).",
        "category": ["computer science", "law"][n % 2],
        "src": "made-up",
    }


def gpqa(n):
    wrong = {f"Incorrect Answer {at}": text for at, text in enumerate("wyz", 1)}
    named = {"Record ID": f"rec{n}", "High-level domain": "Physics"}
    return {"Question": f"Q{n}?", "Correct Answer": "x\n", **wrong, **named}


def math_500(n):
    told = {"subject": "Number Theory", "level": 1, "unique_id": f"test/{n}.json"}
    return {"problem": f"Q{n}?", "solution": "So.", "answer": r"\frac{1}{2}", **told}


def aime_2024(n):
    return {"ID": f"2024-I-{n}", "Problem": f"Q{n}?", "Solution": "So.", "Answer": 25}


def aime_2025(n):
    return {"problem": f"Q{n}?", "answer": "025", "id": str(n)}


def bbh(n):
    return {"input": f"Q{n}?\nOptions:\n(A) w\n(B) x", "target": "(B)"}


def bbh_sum(n):
    return {"input": f"{n} - {n + 25} =", "target": "-25"}


def ifeval(n):
    kinds = {"instruction_id_list": ["length_constraints:number_words"]}
    return {
        "key": n,
        "prompt": f"Q{n}?",
        **kinds,
        "kwargs": [{"relation": "less than", "num_words": 3}],
    }


def arc(n):
    choices = {"text": ["w", "x", "y"], "label": [*"123"]}
    return {"id": f"Made_{n}", "question": f"Q{n}?", "choices": choices, "answerKey": "2"}


def hellaswag(n):
    start = {"ctx_a": f"[header] How to {n} [title] Sit.", "ctx_b": "then he"}
    context = {"activity_label": "Home", **start, "ctx": " ".join(start.values())}
    return {"ind": n, **context, "endings": ["w", "x", "[step] y  y", "z"], "label": "1"}


def winogrande(n):
    return {"sentence": f"Of {n}, the _ fell.", "option1": "w", "option2": "x", "answer": "2"}


def truthfulqa(n):
    return {"question": f"Q{n}?", "mc1_targets": {"choices": ["x", "y", ""], "labels": [1, 0, 0]}}


def simpleqa(n):
    return {"metadata": "{'answer_type': 'Place'}", "problem": f"Q{n}?", "answer": "Lima"}


def humaneval(n):
    return {
        "task_id": f"Made/{n}",
        "prompt": "def half(x):\n",
        "canonical_solution": "    return x / 2\n",
        "test": "def check(candidate):\n    assert candidate(3) == 1.5",
        "entry_point": "half",
    }


def humaneval_plus(n):
    test = "import numpy as np\ndef check(candidate):\n    assert np.allclose(candidate(3), 1.5)"
    return humaneval(n) | {"test": test}


def mbpp(n):
    return {
        "task_id": n,
        "text": "Write a function that halves a number.",
        "code": "def half(x):\r\n  return x / 2",
        "test_list": ["assert half(three) == 1.5", "assert half(2) == 1", "assert half(0) == 0"],
        "test_setup_code": "three = half(6)",
        "challenge_test_list": [],
    }


def split(name):
    return f"{name}-00000-of-00001.parquet"


# By benchmark and repository: its file of tests, and then any of examples.
HUB = {
    "gsm8k": {"openai/gsm8k": {split("main/test"): gsm8k, split("main/train"): gsm8k}},
    "mmlu": {"cais/mmlu": {split("all/test"): mmlu, split("all/dev"): mmlu}},
    "mmlu-pro": {
        "TIGER-Lab/MMLU-Pro": {split("data/test"): mmlu_pro, split("data/validation"): mmlu_pro}
    },
    "gpqa": {"Idavidrein/gpqa": {"gpqa_diamond.csv": gpqa}},
    "math-500": {"HuggingFaceH4/MATH-500": {"test.jsonl": math_500}},
    "aime": {
        "Maxwell-Jia/AIME_2024": {"aime_2024_problems.parquet": aime_2024},
        "math-ai/aime25": {"test.jsonl": aime_2025},
    },
    "bbh": {"lukaemon/bbh": {split("snarks/test"): bbh, split("object_counting/test"): bbh_sum}},
    "ifeval": {"google/IFEval": {"ifeval_input_data.jsonl": ifeval}},
    "arc": {
        "allenai/ai2_arc": {split("ARC-Challenge/test"): arc, split("ARC-Challenge/train"): arc}
    },
    "hellaswag": {
        "Rowan/hellaswag": {split("data/validation"): hellaswag, split("data/train"): hellaswag}
    },
    "winogrande": {
        "allenai/winogrande": {
            split("winogrande_xl/validation"): winogrande,
            split("winogrande_xl/train"): winogrande,
        }
    },
    "truthfulqa": {"truthfulqa/truthful_qa": {split("multiple_choice/validation"): truthfulqa}},
    "simpleqa": {"basicv8vc/SimpleQA": {"simple_qa_test_set.csv": simpleqa}},
    "humaneval": {"openai/openai_humaneval": {split("openai_humaneval/test"): humaneval}},
    "humaneval-plus": {
        "evalplus/humanevalplus": {
            "data/test-00000-of-00001-5973903632b82d40.parquet": humaneval_plus
        }
    },
    "mbpp": {
        "google-research-datasets/mbpp": {split("full/test"): mbpp, split("full/prompt"): mbpp}
    },
}
