# The benchmark's runs and tests. Each profile extends this file, and gives the sizes.
title: In-context regression
about: >-
  The benchmark of Garg, Tsipras, Liang and Valiant (2022): a model for each family of functions,
  beside the usual baselines, and the linear model under shifts that it never trained on.
names: {linear-small: small model, linear-tiny: tiny model}

base:
  data: {kind: regression}

runs:
  linear: {data: {families: [linear]}}
  sparse: {data: {families: [sparse]}}
  sign: {data: {families: [sign]}}
  noisy: {data: {families: [linear], noise: 1}}
  quadratic: {data: {families: [quadratic]}}
  relu: {data: {families: [relu]}}
  trees: {data: {families: [tree]}}
  linear-small: {data: {families: [linear]}}
  linear-tiny: {data: {families: [linear]}}

analyses:
  linear:
    kind: error
    title: Linear functions, at three sizes of model
    about: Without noise, ridge is least squares of least norm, and is the ceiling.
    runs: [linear*]
    references: &usual [ceiling, least_squares, knn, averaging, zero]
  sparse:
    kind: error
    title: Sparse linear functions
    runs: [sparse]
    references: [ceiling, least_squares, lasso=0.1, lasso=0.01, knn, averaging, zero]
  sign:
    kind: error
    title: The sign of a linear function
    runs: [sign]
    references: [least_squares, knn, averaging, zero]
  noisy:
    kind: error
    title: Linear functions with noisy labels
    about: The ceiling is ridge. Errors are against the clean labels.
    runs: [noisy]
    references: *usual
  quadratic:
    kind: error
    title: Quadratic functions
    runs: [quadratic]
    references: *usual
  relu:
    kind: error
    title: Two-layer ReLU networks
    runs: [relu]
    references: [network, least_squares, knn, averaging, zero]
  tree:
    kind: error
    title: Decision trees
    runs: [trees]
    references: [tree=4, tree, boosting, least_squares, knn, averaging, zero]
  shifts:
    kind: error
    title: The linear model, on inputs and labels unlike its training
    runs: [linear]
    shifts: [orthant, opposite, orthogonal, repeated, subspace, skewed, noise=1]
    references: *usual
  scales:
    kind: error
    title: The linear model, at other scales
    runs: [linear]
    shifts: [scale_x=1/3, scale_x=1/2, scale_x=2, scale_x=3, scale_w=1/3, scale_w=1/2, scale_w=2, scale_w=3]
    references: *usual
