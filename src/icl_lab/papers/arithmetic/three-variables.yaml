extends: _future-work.yaml
title: Three variables
about: >-
  z = ax + by + cw, with one-digit operands, 8 shots and test tasks with a = 5. three-variables
  trains on b = 5 and c = 5, and no-5 on no coefficient of 5 at all.

base:
  data:
    coefficients: [&no5 [0, 1, 2, 3, 4, 6, 7, 8, 9], &all [0, 1, 2, 3, 4, 5, 6, 7, 8, 9], *all]
    shots: 8
    test: {coefficients: [[5], *all, *all]}
  train: {steps: 8000}

runs:
  no-5: {data: {coefficients: [*no5, *no5, *no5]}}
  three-variables: {}

repeat: [no-5]

analyses:
  task_map:
    about: A map has two axes, so these are the tasks with b = c = 3 alone.
    over: {coefficients: [*all, [3], [3]]}
