title: Is an unseen coefficient identified, with only its multiplication table missing?
about: >-
  Decoders train without one value of a coefficient, and are tested with it as a. The runs no-N
  lack the value N alone, and values-N train on only N values, none of them 5. The runs low and high
  do train on a = 5, but only with an x that ends in 0 to 4, or in 5 to 9. If a model learns a table
  entry by entry, exactly those digits recover. Runs that start with "two" have operands of up to
  two digits, whose tens show every digit beside a = 5.

base:  # 1-digit of bridge.yaml
  data:
    kind: arithmetic
    coefficients: [&no5 [0, 1, 2, 3, 4, 6, 7, 8, 9], *no5]
    digits: 1
    shots: 4
    queries: 6
    test: {coefficients: [[5], *no5]}
  model: {kind: decoder, layout: columns, layers: 6, width: 64}
  train: {steps: 5000, batch_size: 32, muon_lr: 0.01, validations: 5, validation_contexts: 300, snapshots: 1}

sweep: {seed: [0, 1, 2]}

runs:
  no-5: {}
  no-2: {data: {coefficients: [&no2 [0, 1, 3, 4, 5, 6, 7, 8, 9], *no2], test: {coefficients: [[2], *no2]}}}
  no-9: {data: {coefficients: [&no9 [0, 1, 2, 3, 4, 5, 6, 7, 8], *no9], test: {coefficients: [[9], *no9]}}}
  # Both keep the neighbours of 5.
  values-6: {data: {coefficients: [&six [1, 3, 4, 6, 7, 9], *six], test: {coefficients: [[5], *six]}}}
  values-4: {data: {coefficients: [&four [1, 4, 6, 9], *four], test: {coefficients: [[5], *four]}}}

  low:
    data: &low
      coefficients: [&all [0, 1, 2, 3, 4, 5, 6, 7, 8, 9], *no5]
      test: {held_out: false}
      restrict: {coefficient: 5, last_digits: [0, 1, 2, 3, 4]}
  high:
    data: &high {<<: *low, restrict: {coefficient: 5, last_digits: [5, 6, 7, 8, 9]}}

  two-no-5:  # 2-digits of bridge.yaml
    data: &two {digits: 2, curriculum_steps: 2000}
    train: &longer {steps: 16000, batch_size: 16, muon_lr: 0.007, validations: 8}
  two-low: {data: {<<: [*low, *two]}, train: *longer}
  two-high: {data: {<<: [*high, *two]}, train: *longer}

curves:
  Which value is held out, and how many are not: [no-*, values-*]
  A part of the table: [low, high]
  Two digits: [two-*]

analyses:
  one-digit: &by_digit
    kind: last_digit
    title: a = 5, by the last digit of x
    about: A context has only the digits that its model trained on. The query has any.
    runs: [no-5, low, high]
    contexts: 500
    references: []
  two-digits:
    <<: *by_digit
    title: The same, with operands of up to two digits
    runs: [two-*]
  any-context:
    <<: *by_digit
    title: The same, with any digits in the context
    about: A model may have learned that some digits rule out a = 5.
    runs: [low, high, two-low, two-high]
    data: {restrict: null}
  held-out:
    kind: exact_match
    title: Exact match, on the training tasks and on the held-out value
    runs: [no-*, values-*, two-no-5]
    references: [ceiling, selector]
  same-tasks:
    kind: exact_match
    title: The same, on the values of b that all three models trained on
    runs: [no-5, values-*]
    over: {coefficients: [[5], *four]}
    references: [ceiling, selector]
  probe:
    kind: probe
    title: Whether a probe names the held-out tasks
    runs: [no-*, two-no-5]
    over: {coefficients: [*all, *all]}
    contexts: 30000
    layers: []
    choose_layer: true
    shuffled: false
    references: [random_weights]

claims:
  C1:
    says: An unseen coefficient is identified, and yet not solved.
    headline: 5 is held out
    variants:
      5 is held out: {run: no-5}
      2 is held out: {run: no-2}
      9 is held out: {run: no-9}
      5 is held out, at two digits: {run: two-no-5}
    tests:
      the probe's accuracy on held-out tasks:
        {where: &probe {experiment: probe, metric: probe_accuracy, split: held out}, of: &run {predictor: "{run}"}, above: 0.5}
      the probe's lead over a random network's:
        {where: *probe, of: *run, minus: {predictor: random_weights, reference_for: "{run}"}, above: 0.1}
      exact match on the held-out value:
        {where: &test {experiment: held-out, metric: accuracy, split: test}, of: *run, below: 0.8}

  C2:
    says: The more values a model trains on, the better it solves an unseen one.
    where: {<<: *test, experiment: same-tasks}
    tests:
      nine values minus four: {of: &nine {predictor: no-5}, minus: {predictor: values-4}, above: 0.1}
    controls:
      nine values minus six: {of: *nine, minus: {predictor: values-6}}

  C3:
    says: A value between trained ones is solved better than one beyond them.
    where: *test
    tests:
      5 held out, minus 9 held out: {of: *nine, minus: {predictor: no-9}, above: 0.1}
    controls:
      2 held out, minus 9 held out: {of: {predictor: no-2}, minus: {predictor: no-9}}

  C4:
    says: Training on 5·x for some last digits of x recovers those.
    headline: one digit
    variants: &lengths
      one digit: {test: one-digit, none: no-5, low: low, high: high}
      two digits: {test: two-digits, none: two-no-5, low: two-low, high: two-high}
    where: &units {experiment: "{test}", metric: units_accuracy}
    tests:
      right units of low, on its digits:
        {where: &low_digits {last_digit: [0, 1, 2, 3, 4]}, of: &low_run {predictor: "{low}"}, each: last_digit, above: 0.85}
      right units of high, on its digits:
        {where: &high_digits {last_digit: [5, 6, 7, 8, 9]}, of: &high_run {predictor: "{high}"}, each: last_digit, above: 0.85}

  C5:  # at the digits where a trial found most errors without a = 5. At 0 and 5 it found hardly any
    says: The other last digits do not recover.
    headline: one digit
    variants: *lengths
    where: *units
    tests:
      low minus high, on digits of low:
        {where: {last_digit: [2, 3]}, of: *low_run, minus: *high_run, each: last_digit, above: 0.2}
      high minus low, on digits of high:
        {where: {last_digit: [7, 8]}, of: *high_run, minus: *low_run, each: last_digit, above: 0.2}
    controls:
      low minus no training on 5, on the other digits:
        {where: *high_digits, of: *low_run, minus: &none {predictor: "{none}"}, each: last_digit}
      high minus no training on 5, on the other digits:
        {where: *low_digits, of: *high_run, minus: *none, each: last_digit}
