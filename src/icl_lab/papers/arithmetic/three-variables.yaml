extends: _future-work.yaml
title: Three variables
about: >-
  z = ax + by + cw on the 900 tasks with a ≠ 5, with one-digit operands and 8 shots. The test tasks
  have a = 5.

runs:
  three-variables:
    data:
      coefficients: [[0, 1, 2, 3, 4, 6, 7, 8, 9], &all [0, 1, 2, 3, 4, 5, 6, 7, 8, 9], *all]
      shots: 8
      test: {coefficients: [[5], *all, *all]}
    train: {steps: 8000}

analyses:
  task_map:
    about: A map has two axes, so these are the tasks with b = c = 3 alone.
    over: {coefficients: [*all, [3], [3]]}
