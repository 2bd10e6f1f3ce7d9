title: Why is a wholly unseen coefficient solved at one digit, and not at four?
about: >-
  Every model trains on train3, which has no coefficient of 5, and is tested on a = 5. First the
  decoder of four-digits takes operands of one to four digits. Then, at one digit, one thing
  at a time moves toward the paper's model: an encoder-decoder, a token for each symbol, and the
  answer from its highest digit.

base:  # train3-4shot of four-digits.yaml
  data:
    kind: arithmetic
    coefficients: [&no5 [0, 1, 2, 3, 4, 6, 7, 8, 9], *no5]
    shots: 4
    queries: 6
    curriculum_steps: 8000
    test: {coefficients: [[5], [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]]}
  model: {kind: decoder, layout: columns, layers: 6, width: 64}
  train: {steps: 32000, batch_size: 16, muon_lr: 0.007, validations: 16, validation_contexts: 300, snapshots: 1}

sweep:
  data.digits: [1, 2, 3, 4]
  seed: [0, 1, 2]

runs:
  1-decoder: &one {data: {digits: 1, curriculum_steps: 0}, train: &short {steps: 6000, batch_size: 64, muon_lr: 0.01, validations: 6}}
  1-encoder-decoder: {<<: *one, model: &encoder {kind: encoder_decoder, layers: 4}}
  1-symbols: {<<: *one, model: {layout: symbols}}
  1-highest-first: {<<: *one, model: {digit_order: highest_first}}
  # From the encoder-decoder, one step more: the cpu profile's token for a whole example.
  1-whole-examples: {<<: *one, model: {<<: *encoder, layout: examples}}

curves:
  Operand length: [digits=*]
  One digit: [1-*]

analyses:
  exact_match:
    kind: exact_match
    title: Exact match of the generated answer
  places:
    kind: decimal_places
    title: At which decimal place the answers go wrong
    runs: [digits=*]
  places-short:
    kind: decimal_places
    title: The same, for each change at one digit
    runs: [1-*]
  mistakes:
    kind: mistakes
    title: Which task the wrong answers fit
    runs: [digits=*]
