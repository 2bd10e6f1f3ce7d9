extends: _future-work.yaml
title: Coefficients from 0 to 19
about: The 380 tasks with a ≠ 5, with one-digit operands. The test tasks have a = 5.

runs:
  0-to-19:
    data:
      coefficients:
        - [0, 1, 2, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
        - &all [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 19]
      test: {coefficients: [[5], *all]}
    train: {steps: 8000}
