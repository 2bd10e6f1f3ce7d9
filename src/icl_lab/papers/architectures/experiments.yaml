# The runs and tests. Each profile extends this file, and gives the sizes.
title: Architectures compared
about: >-
  Every mixer in the same blocks, with a convolution of 3 and a gated MLP, at the same number of
  parameters and, on one task, of steps. Each run is shown at its best rate, which is chosen on validation.

base:
  model: {layers: 2, conv: 3, mlp: gated}
  train: {precision: fp32, snapshots: 1, validations: 5}

runs:
  regression-softmax: &regression
    data: {kind: regression, dim: 5, points: 11}
    train: {batch_size: 64}
  regression-linear: {<<: *regression, model.mixer: linear}
  regression-mamba2: {<<: *regression, model.mixer: mamba2}
  regression-delta: {<<: *regression, model.mixer: delta}
  regression-gated_delta: {<<: *regression, model.mixer: gated_delta}
  regression-lstm: {<<: *regression, model.mixer: lstm}
  regression-gru: {<<: *regression, model.mixer: gru}
  classes-softmax: &classes
    data: {kind: functions, families: [LC, CC], points: 50}
    train: {batch_size: 16}
  classes-linear: {<<: *classes, model.mixer: linear}
  classes-mamba2: {<<: *classes, model.mixer: mamba2}
  classes-delta: {<<: *classes, model.mixer: delta}
  classes-gated_delta: {<<: *classes, model.mixer: gated_delta}
  classes-lstm: {<<: *classes, model.mixer: lstm}
  classes-gru: {<<: *classes, model.mixer: gru}
  parity-softmax: &parity
    data: {kind: regression, families: [sparse-parity], dim: 5, sparsity: 2, points: 21}
    train: {batch_size: 32}
  parity-linear: {<<: *parity, model.mixer: linear}
  parity-mamba2: {<<: *parity, model.mixer: mamba2}
  parity-delta: {<<: *parity, model.mixer: delta}
  parity-gated_delta: {<<: *parity, model.mixer: gated_delta}
  parity-lstm: {<<: *parity, model.mixer: lstm}
  parity-gru: {<<: *parity, model.mixer: gru}
  arithmetic-softmax: &arithmetic
    # Nine tasks, since models this small are still far from learning all 100 when they stop.
    data: {kind: arithmetic, coefficients: [[1, 2, 3], [1, 2, 3]], digits: 1, shots: 4, queries: 2}
    model.kind: decoder
    train: {batch_size: 32, steps: 2000}
  arithmetic-linear: {<<: *arithmetic, model.mixer: linear}
  arithmetic-mamba2: {<<: *arithmetic, model.mixer: mamba2}
  arithmetic-delta: {<<: *arithmetic, model.mixer: delta}
  arithmetic-gated_delta: {<<: *arithmetic, model.mixer: gated_delta}
  arithmetic-lstm: {<<: *arithmetic, model.mixer: lstm}
  arithmetic-gru: {<<: *arithmetic, model.mixer: gru}
  one-layer:
    data: {kind: regression, dim: 10, points: 11}
    model: {mixer: linear, layers: 1, heads: 1, conv: 0, mlp: none}
    train: {batch_size: 64}

analyses:
  regression:
    kind: error
    title: Linear regression
    runs: [regression-*]
    lengths: [0, 2, 4, 6, 8, 10]
    references: [ceiling, gradient_descent, gradient_descent=4, gaussian_process, zero]
  classes:
    kind: accuracy
    title: LC and CC
    runs: [classes-*]
    references: [ceiling, majority]
  parity:
    kind: error
    title: Sparse parity
    runs: [parity-*]
    lengths: [0, 2, 4, 8, 12, 20]
    references: [ceiling, majority]
  arithmetic:
    kind: exact_match
    title: One-digit arithmetic
    runs: [arithmetic-*]
    references: [ceiling, blind]
  one-step:
    kind: error
    title: One layer of linear attention, against one step of gradient descent
    about: >-
      At 10 points in 10 dimensions the tuned step's error is 0.524. This layer has norms, and
      trains on every shorter context too, so it need not equal that step.
    runs: [one-layer]
    lengths: [2, 4, 6, 8, 10]
    references: [gradient_descent, ceiling, zero]
