# The part of arithmetic/four-digits that is published, with --seeds 3. Its models are that study's own.
extends: ../src/icl_lab/papers/arithmetic/_four-digits.yaml
title: Unseen arithmetic tasks, at the paper's four digits
profile: four-digits

runs:
  train1-4shot: {data: {coefficients: [&all [0, 1, 2, 3, 4, 5, 6, 7, 8, 9], *all], test: {held_out: false}}}
  train2-4shot: {data: {coefficients: [&no5 [0, 1, 2, 3, 4, 6, 7, 8, 9], *all]}}
  train3-4shot: {data: {coefficients: [*no5, *no5]}}
repeat: [train2-4shot, train3-4shot]

analyses:
  places: {kind: decimal_places, title: At which decimal place the answers go wrong}
  task_map: {kind: task_map, title: Accuracy task by task, over: {coefficients: [*all, *all]}}
  mistakes: {kind: mistakes, title: Which task the wrong answers fit}

claims:
  A3:
    says: A wholly unseen coefficient is not solved.
    where: &test {experiment: exact_match, metric: accuracy, split: test}
    ideal_learners: {"*": {<<: *test, split: validation}}
    tests:
      accuracy on that coefficient: {of: &three {predictor: train3-4shot}, below: 0.5}
    controls:
      accuracy minus the selector: {of: *three, minus: {predictor: selector, reference_for: train3-4shot}}
