# The paper's own four digits and four shots, learned from scratch on a CPU.
title: Four-digit operands, from scratch
about: >-
  One decoder on the tasks of train2, which never has a = 5, at the paper's operand length.
  A token holds one decimal place of x, y and z, and the operands grow as training goes on.

base:
  data:
    kind: arithmetic
    coefficients: [[0, 1, 2, 3, 4, 6, 7, 8, 9], &all [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]]
    digits: 4
    shots: 4
    queries: 6
    curriculum_steps: 8000
    test: {coefficients: [[5], *all]}
  model: {kind: decoder, layout: columns, layers: 6}
  train: {steps: 32000, batch_size: 16, muon_lr: 0.007, validations: 20}

runs:
  train2-4digit: {}

analyses:
  exact_match:
    kind: exact_match
    title: Exact match of the generated answer
  task_map:
    kind: task_map
    title: Accuracy task by task
    over: {coefficients: [*all, *all]}
