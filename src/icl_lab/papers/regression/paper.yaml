# The published settings, which need a GPU.
extends: experiments.yaml
profile: paper

base:
  data:
    dim: 20
    points: 41
    dim_ramp: {start: 5, by: 1, every: 2000}
    points_ramp: {start: 11, by: 2, every: 2000}
  model: {kind: gpt2, layout: shared, width: 256, layers: 12, heads: 8, positions: 101}
  train: {recipe: usual, lr: 1e-4, steps: 500000, snapshots: 5}

runs:
  relu: &longer {data: {points: 101, points_ramp: {start: 26, by: 5}}}
  trees: *longer
  linear-small: {model: {width: 128, layers: 6, heads: 4}}
  linear-tiny: {model: {width: 64, layers: 3, heads: 2}}

set:
  analyses.sparse.lengths: [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 12, 15, 20, 30, 40]
