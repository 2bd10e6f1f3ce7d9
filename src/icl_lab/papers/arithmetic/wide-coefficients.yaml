extends: _future-work.yaml
title: Coefficients from 0 to 19
about: >-
  One-digit operands, and test tasks with a = 5. 0-to-19 trains on b = 5, and no-5 on no coefficient
  of 5 at all.

base:
  data:
    coefficients:
      - &no5 [0, 1, 2, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
      - &all [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
    test: {coefficients: [[5], *all]}
  train: {steps: 8000}

runs:
  no-5: {data: {coefficients: [*no5, *no5]}}
  0-to-19: {}

repeat: [no-5]

analyses:
  task_map: {contexts: 30}
