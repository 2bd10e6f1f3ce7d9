# Every family, shift and baseline, in 5 dimensions, on small models with the tuned recipe.
extends: experiments.yaml
profile: cpu

base:
  data: {dim: 5, points: 11}
  model: {heads: 4}
  train: {steps: 2000, batch_size: 64, muon_lr: 0.01}

runs:
  linear: {train: {steps: 4000}}
  relu: &longer {data: {points: 26}, train: {batch_size: 32}}
  trees: *longer
  linear-small: {model: {width: 32, layers: 3}, train: {steps: 4000}}
  linear-tiny: {model: {width: 16, layers: 2, heads: 2}, train: {steps: 4000}}

set:
  analyses.relu.lengths: &some [0, 2, 5, 10, 15, 20, 25]
  analyses.tree.lengths: *some
