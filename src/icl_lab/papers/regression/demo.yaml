# A first real result: linear functions in 5 dimensions, with and without noise.
title: In-context linear regression
about: >-
  Two small models, beside the Bayes predictor and the usual baselines. The first also takes
  prompts unlike its training.
profile: demo

base:
  data: {kind: regression, families: [linear], dim: 5, points: 11}
  model: {heads: 4}
  train: {steps: 2000, batch_size: 64, muon_lr: 0.01}

runs:
  linear: {train: {steps: 4000}}
  noisy: {data: {noise: 1}}

analyses:
  linear:
    kind: error
    title: Linear functions
    runs: [linear]
    shifts: [none, opposite, skewed, scale_x=2]
    references: &usual [ceiling, least_squares, knn, averaging, zero]
  noisy:
    kind: error
    title: Linear functions with noisy labels
    about: The ceiling is ridge. Errors are against the clean labels.
    runs: [noisy]
    references: *usual
