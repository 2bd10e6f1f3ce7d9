title: Why is a wholly unseen coefficient solved at one digit, and not at four?
about: >-
  Every model trains on train3, which has no coefficient of 5, and is tested on a = 5. First the
  decoder of four-digits takes operands of one to four digits. Then, at one digit, one thing
  at a time moves toward the paper's model: an encoder-decoder, a token for each symbol, and the
  answer from its highest digit. whole-examples is the encoder-decoder of the cpu profile. 2-digits
  and 3-digits have one seed, so their intervals leave out how much seeds differ.

base:  # train3-4shot of four-digits.yaml
  data:
    kind: arithmetic
    coefficients: [&no5 [0, 1, 2, 3, 4, 6, 7, 8, 9], *no5]
    digits: 4
    shots: 4
    queries: 6
    curriculum_steps: 8000
    test: {coefficients: [[5], [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]]}
  model: {kind: decoder, layout: columns, layers: 6, width: 64}
  train: {steps: 32000, batch_size: 16, muon_lr: 0.007, validations: 16, validation_contexts: 300, snapshots: 1}

runs:
  # The steps differ, so that all end about as good on their own tasks.
  1-digit: &one
    data: {digits: 1, curriculum_steps: 0}
    train: &short {steps: 5000, batch_size: 32, muon_lr: 0.01, validations: 5}
  2-digits: {data: {digits: 2, curriculum_steps: 2000}, train: {steps: 16000, validations: 8}}
  3-digits: {data: {digits: 3, curriculum_steps: 5000}, train: {steps: 28000, validations: 14}}
  4-digits: {}

  encoder-decoder: {<<: *one, model: {kind: encoder_decoder, layers: 4}}
  symbols: {<<: *one, model: {layout: symbols}, train: {<<: *short, steps: 12000}}
  highest-first: {<<: *one, model: {digit_order: highest_first}}
  whole-examples:
    data: {digits: 1, queries: 4, curriculum_steps: 0}
    model: {kind: encoder_decoder, layout: examples, layers: 3}
    train: {steps: 3000, batch_size: 64, muon_lr: 0.01, validations: 10, validation_contexts: 1000, snapshots: 4}

sweep: {seed: [0, 1, 2]}
repeat: [1-digit, 4-digits, encoder-decoder, symbols, highest-first, whole-examples]

analyses:
  exact_match:
    kind: exact_match
    title: Exact match of the generated answer
  places:
    kind: decimal_places
    title: At which decimal place the answers go wrong
    runs: &lengths ["*-digit*"]
  places-short:
    kind: decimal_places
    title: The same, for each change at one digit
    runs: &changes [1-digit, encoder-decoder, symbols, highest-first, whole-examples]
  mistakes:
    kind: mistakes
    title: Which task the wrong answers fit
    runs: *lengths

curves:
  Operand length: *lengths
  One digit: *changes

claims:  # ours, and not the paper's
  length:
    says: Longer operands cost the transfer to a = 5.
    <<: &on_a_5
      where: &test {experiment: exact_match, metric: accuracy, split: test}
    tests:
      one digit minus four: {of: &start {predictor: 1-digit}, minus: {predictor: 4-digits}, above: 0.1}
  changes:
    says: At one digit, a change toward the paper's model costs the transfer to a = 5.
    <<: *on_a_5
    variants:
      an encoder-decoder: {changed: encoder-decoder}
      a token for each symbol: {changed: symbols}
      the highest digit first: {changed: highest-first}
    tests:
      the decoder minus the changed model: {of: *start, minus: {predictor: "{changed}"}, above: 0.1}
