extends: _four-digits.yaml
title: Unseen arithmetic tasks, at the paper's four digits
profile: four-digits

sweep: {seed: [0, 1, 2]}
repeat: [train2-4shot, train3-4shot, no7-4shot, one-digit-*]

runs:
  train1-4shot: {data: &train1 {coefficients: [&all [0, 1, 2, 3, 4, 5, 6, 7, 8, 9], *all], test: {held_out: false}}}
  train2-4shot: {data: {coefficients: &train2 [&no5 [0, 1, 2, 3, 4, 6, 7, 8, 9], *all]}}
  train3-4shot: {data: {coefficients: &train3 [*no5, *no5]}}
  # As many tasks as train3, but with b = 5.
  no7-4shot: {data: {coefficients: &no7 [*no5, [0, 1, 2, 3, 4, 5, 6, 8, 9]]}}

  # With no shots there is little to learn.
  train1-0shot: {data: {<<: [*train1, &none {shots: 0, curriculum_steps: 0}]}, train: &brief {steps: 2000}}
  train2-0shot: {data: {<<: *none, coefficients: *train2}, train: *brief}
  train3-0shot: {data: {<<: *none, coefficients: *train3}, train: *brief}

  # The one-digit encoder-decoders of the cpu profile.
  one-digit-train2: &one
    data: &short {coefficients: *train2, digits: 1, queries: 4, curriculum_steps: 0}
    model: {kind: encoder_decoder, layout: examples, layers: 3, width: 64}
    train: {steps: 3000, batch_size: 64, muon_lr: 0.01, validations: 10, validation_contexts: 1000, snapshots: 4}
  one-digit-train3: {<<: *one, data: {<<: *short, coefficients: *train3}}
  one-digit-no7: {<<: *one, data: {<<: *short, coefficients: *no7}}

analyses:
  probe-controls:  # the probe of _four-digits.yaml
    kind: probe
    title: The probe beside its controls
    about: >-
      This is not in the paper. Held-out tasks are scored apart. "random weights" is the same network
      before training, with random weights where it starts at zero.
    runs: [train3-4shot]
    over: {coefficients: [*all, *all]}
    contexts: 100000
    layers: []
    choose_layer: true
    references: [ceiling, random_weights, raw_prompt]
  places:
    kind: decimal_places
    title: At which decimal place the answers go wrong
    runs: &main [train2-4shot, train3-4shot]
  task_map:
    kind: task_map
    title: Accuracy task by task
    runs: *main
    over: {coefficients: [*all, *all]}
  mistakes:
    kind: mistakes
    title: Which task the wrong answers fit
    runs: *main

claims:  # the rules of claims.yaml
  A2:
    says: An unseen a = 5 is solved because the model trained on b = 5.
    headline: four digits
    variants: &lengths
      four digits: {train2: train2-4shot, train3: train3-4shot, no7: no7-4shot}
      one digit: {train2: one-digit-train2, train3: one-digit-train3, no7: one-digit-no7}
    where: &test {experiment: exact_match, metric: accuracy, split: test}
    tests:
      81 tasks with b = 5, minus 81 without:
        {of: &no7_model {predictor: "{no7}"}, minus: &three {predictor: "{train3}"}, above: 0.1}
      81 tasks with b = 5, minus their selector:
        {of: *no7_model, minus: {predictor: selector, reference_for: "{no7}"}, above: 0.1}
    controls:
      train2's accuracy on a = 5: {of: &two {predictor: "{train2}"}}
      train2 minus train3: {of: *two, minus: *three}
      train2's 90 tasks, minus 81 with b = 5: {of: *two, minus: *no7_model}
  A3:
    says: A model that saw 5 as neither coefficient fails on a = 5.
    headline: four digits
    variants: *lengths
    where: *test
    tests:
      accuracy on that coefficient: {of: *three, below: 0.5}
    controls:
      accuracy minus the selector: {of: *three, minus: {predictor: selector, reference_for: "{train3}"}}
  A4:  # the paper says so of a model that cannot solve those tasks, which train3 is
    says: An unseen task can still be read from inside the model.
    variants:
      four digits: {}
    where: {experiment: probe-controls, metric: probe_accuracy, split: held out}
    tests:
      the probe's accuracy on held-out tasks: {of: &model {predictor: train3-4shot}, above: 0.5}
      the probe's lead over a random network's:
        {of: *model, minus: {predictor: random_weights, reference_for: train3-4shot}, above: 0.1}
      the probe's lead over the raw prompt's:
        {of: *model, minus: {predictor: raw_prompt, reference_for: train3-4shot}, above: 0.1}
      the probe's lead over shuffled labels:
        {of: *model, minus: {predictor: train3-4shot, metric: shuffled_accuracy}, above: 0.1}
    controls:
      the probe's accuracy on training tasks: {of: {predictor: train3-4shot, split: trained}}
      a regression fitted on seen tasks reads the held-out a:
        {of: {predictor: train3-4shot, metric: regression_accuracy}}
