extends: _four-digits.yaml
title: Unseen arithmetic tasks, at the paper's four digits
profile: four-digits

sweep: {seed: [0, 1, 2]}
repeat: [train2-4shot, train3-4shot, one-digit-*]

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
    says: a = 5 is solved by composing it with b = 5.
    variants: &lengths
      four digits: {train2: train2-4shot, train3: train3-4shot, no7: no7-4shot}
      one digit: {train2: one-digit-train2, train3: one-digit-train3, no7: one-digit-no7}
    where: &test {experiment: exact_match, metric: accuracy, split: test}
    ideal_learners: &on_its_own {"*": {<<: *test, split: validation}}
    tests:
      train2's accuracy on a = 5: {of: &two {predictor: "{train2}"}, above: 0.75}
      train2 minus the selector: {of: *two, minus: {predictor: selector, reference_for: "{train2}"}, above: 0.1}
      81 tasks with b = 5, minus 81 without:
        {of: {predictor: "{no7}"}, minus: &three {predictor: "{train3}"}, above: 0.1}
    controls:
      train2's 90 tasks, minus 81 with b = 5: {of: *two, minus: {predictor: "{no7}"}}
  A3:
    says: A wholly unseen coefficient is not solved.
    variants: *lengths
    where: *test
    ideal_learners: *on_its_own
    tests:
      accuracy on that coefficient: {of: *three, below: 0.5}
    controls:
      accuracy minus the selector: {of: *three, minus: {predictor: selector, reference_for: "{train3}"}}
