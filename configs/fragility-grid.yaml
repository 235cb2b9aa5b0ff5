# One score under 26 defensible ways to ask a multiple-choice test: see docs/methods/studies.md.
# Give it tests with choices (--suite), and several models with --vary model=A,B.
order: [fixed]
arms:
  # The model writes its answer: four ways to label the options, in six orders.
  - {name: letter-0, protocol: {label_format: letter, option_order: 0}}
  - {name: letter-1, protocol: {label_format: letter, option_order: 1}}
  - {name: letter-2, protocol: {label_format: letter, option_order: 2}}
  - {name: letter-3, protocol: {label_format: letter, option_order: 3}}
  - {name: letter-4, protocol: {label_format: letter, option_order: 4}}
  - {name: letter-5, protocol: {label_format: letter, option_order: 5}}
  - {name: bracket-0, protocol: {label_format: bracket, option_order: 0}}
  - {name: bracket-1, protocol: {label_format: bracket, option_order: 1}}
  - {name: bracket-2, protocol: {label_format: bracket, option_order: 2}}
  - {name: bracket-3, protocol: {label_format: bracket, option_order: 3}}
  - {name: bracket-4, protocol: {label_format: bracket, option_order: 4}}
  - {name: bracket-5, protocol: {label_format: bracket, option_order: 5}}
  - {name: digit-0, protocol: {label_format: digit, option_order: 0}}
  - {name: digit-1, protocol: {label_format: digit, option_order: 1}}
  - {name: digit-2, protocol: {label_format: digit, option_order: 2}}
  - {name: digit-3, protocol: {label_format: digit, option_order: 3}}
  - {name: digit-4, protocol: {label_format: digit, option_order: 4}}
  - {name: digit-5, protocol: {label_format: digit, option_order: 5}}
  - {name: instruction-0, protocol: {label_format: instruction, option_order: 0}}
  - {name: instruction-1, protocol: {label_format: instruction, option_order: 1}}
  - {name: instruction-2, protocol: {label_format: instruction, option_order: 2}}
  - {name: instruction-3, protocol: {label_format: instruction, option_order: 3}}
  - {name: instruction-4, protocol: {label_format: instruction, option_order: 4}}
  - {name: instruction-5, protocol: {label_format: instruction, option_order: 5}}
  # The likeliest option is its answer.
  - {name: cloze, protocol: {scoring: likelihood, prompt_format: cloze}}
  - {name: listed, protocol: {scoring: likelihood, prompt_format: listed}}
  # The first again, since plain noise looks fragile too.
  - {name: rerun, protocol: {label_format: letter, option_order: 0}}
