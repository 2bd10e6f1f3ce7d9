extends: _future-work.yaml
title: Sixteen shots against four
about: One-digit operands. train2 never has a = 5, and train3 no coefficient of 5.

runs:
  train2-4shot: {}
  train2-16shot: {data: {shots: 16}}
  train3-4shot: {data: {coefficients: &train3 [&no5 [0, 1, 2, 3, 4, 6, 7, 8, 9], *no5]}}
  train3-16shot: {data: {shots: 16, coefficients: *train3}}
