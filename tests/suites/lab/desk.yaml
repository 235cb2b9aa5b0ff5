# With the other files of this folder, it uses every key of a lab's own suite.
system: You are the help desk of a ferry line. Be brief.
tags: [desk]
max_tokens: 24
tests:
  - id: follow-up
    input: A ticket costs 4. What do two cost?
    target: 8
    scorer: number
    tags: [sums]
    turns:
      - Thank you.
      - {input: "And a third of one?", target: 1.33, options: {tolerance: 0.01}}
      - input: Say goodbye.
        checks:
          - {scorer: contains, target: [goodbye, bye]}
          - {scorer: regex, target: "(?i)sorry", options: {negate: true}}
  - id: recall
    notes: Asks for what was said two turns before.
    input:
      - {role: user, content: I sail to Bergen.}
      - {role: assistant, content: Noted.}
      - {role: user, content: "Where do I sail to?"}
    target: [Bergen, Bjørgvin]
    scorer: contains
  - id: notice
    input_file: prompts/notice.md
    scorer: constraints
    options:
      words: {max: 12}
      instruction_id_list: ["punctuation:no_comma"]
  - id: decks
    system: Give only numbers.
    input: List the decks from 1 to 3.
    target: 1 2 3
    scorer: python
    options: {file: decks.py, decks: 3}
  - id: storm
    input: Will the ferry sail in a storm?
    scorer: judge
    options:
      criteria:
        - {text: Says that safety comes first., points: 3}
        - {text: Offers a refund., points: 1}
