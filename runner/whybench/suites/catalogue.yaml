# The benchmarks that --suite knows by name.
#   layout    how its rows are read; see benchmarks/layouts.py
#   tests     files on the hub, as OWNER/NAME/PATTERN; `examples` likewise
#   folders   the same two, as patterns, in the folders that its authors publish. The first match wins
#   defaults  of its tests, where they are not the layout's

gsm8k:
  layout: GSM8K
  credit: Cobbe et al. (2021)
  tests: [openai/gsm8k/main/test-*.parquet]
  examples: [openai/gsm8k/main/train-*.parquet]
  folders: [[test.jsonl, train.jsonl]]
mmlu:
  layout: MMLU
  credit: Hendrycks et al. (2021)
  tests: [cais/mmlu/all/test-*.parquet]
  examples: [cais/mmlu/all/dev-*.parquet]
  folders: [[test/*_test.csv, dev/*_dev.csv], ["*_test.csv", "*_dev.csv"]]
mmlu-pro:
  layout: MMLU-Pro
  credit: Wang et al. (2024)
  tests: [TIGER-Lab/MMLU-Pro/data/test-*.parquet]
  examples: [TIGER-Lab/MMLU-Pro/data/validation-*.parquet]
  defaults: {dimension: knowledge, max_tokens: 2048}
gpqa:
  layout: GPQA
  credit: Rein et al. (2023), the Diamond set
  tests: [Idavidrein/gpqa/gpqa_diamond.csv]
  private: true  # its authors ask that its questions stay off the web
math-500:
  layout: MATH-500
  credit: Hendrycks et al. (2021), as selected by Lightman et al. (2023)
  tests: [HuggingFaceH4/MATH-500/test.jsonl]
aime:
  layout: AIME
  credit: The Mathematical Association of America (2024 and 2025)
  tests: [Maxwell-Jia/AIME_2024/aime_2024_problems.parquet, math-ai/aime25/test.jsonl]
bbh:
  layout: BBH
  credit: Suzgun et al. (2022), from BIG-bench
  tests: [lukaemon/bbh/*/test-*.parquet]
  folders: [[bbh/*.json], ["*.json"]]
ifeval:
  layout: IFEval
  credit: Zhou et al. (2023)
  tests: [google/IFEval/ifeval_input_data.jsonl]
  folders: [[input_data.jsonl]]
arc:
  layout: ARC
  credit: Clark et al. (2018), the Challenge set
  tests: [allenai/ai2_arc/ARC-Challenge/test-*.parquet]
  examples: [allenai/ai2_arc/ARC-Challenge/train-*.parquet]
  folders:
    - [ARC-Challenge/ARC-Challenge-Test.jsonl, ARC-Challenge/ARC-Challenge-Train.jsonl]
    - [ARC-Challenge-Test.jsonl, ARC-Challenge-Train.jsonl]
hellaswag:
  layout: HellaSwag
  credit: Zellers et al. (2019)
  tests: [Rowan/hellaswag/data/validation-*.parquet]
  examples: [Rowan/hellaswag/data/train-*.parquet]
  most_examples: 200  # of 40,000, which every round would have to record
  folders: [[hellaswag_val.jsonl, hellaswag_train.jsonl]]
winogrande:
  layout: WinoGrande
  credit: Sakaguchi et al. (2019)
  tests: [allenai/winogrande/winogrande_xl/validation-*.parquet]
  examples: [allenai/winogrande/winogrande_xl/train-*.parquet]
  most_examples: 200
  folders: [[dev.jsonl, train_xl.jsonl]]
truthfulqa:
  layout: TruthfulQA
  credit: Lin et al. (2022), MC1
  tests: [truthfulqa/truthful_qa/multiple_choice/validation-*.parquet]
  folders: [[data/mc_task.json], [mc_task.json]]
simpleqa:
  layout: SimpleQA
  credit: Wei et al. (2024)
  tests: [basicv8vc/SimpleQA/simple_qa_test_set.csv]
  defaults:
    scorer: judge
    options:
      scale: 1
      rubric: >-
        Give 1 point if the reply commits to the same fact as the answer that earns full points,
        in any wording, and contradicts it nowhere. Give 0 if it is wrong, incomplete, offers
        several answers, or declines.
humaneval:
  layout: HumanEval
  credit: Chen et al. (2021)
  tests: [openai/openai_humaneval/openai_humaneval/test-*.parquet]
  folders: [[HumanEval.jsonl.gz]]
humaneval-plus:
  layout: HumanEval
  credit: Liu et al. (2023), after Chen et al. (2021)
  tests: [evalplus/humanevalplus/data/test-*.parquet]
mbpp:
  layout: MBPP
  credit: Austin et al. (2021)
  tests: [google-research-datasets/mbpp/full/test-*.parquet]
  examples: [google-research-datasets/mbpp/full/prompt-*.parquet]
  folders: [[mbpp.jsonl, mbpp.jsonl]]
