# Every family, shift and baseline, in 5 dimensions, on small models with the tuned recipe.
extends: experiments.yaml
profile: cpu

base:
  data: {dim: 5, points: 11}
  model: {heads: 4}
  train: {steps: 2000, batch_size: 64, muon_lr: 0.01}

runs:
  linear: {train: {steps: 4000, snapshots: [0, 30, 100, 300, 1000, 2000]}}
  relu: &longer {data: {points: 26}, train: {batch_size: 32}}
  trees: *longer
  linear-small: {model: {width: 32, layers: 3}, train: {steps: 4000}}
  linear-tiny: {model: {width: 16, layers: 2, heads: 2}, train: {steps: 4000}}

analyses:
  heads:
    kind: heads
    title: Which heads matter for linear functions
    runs: [linear]
    ablation: mean
    contexts: 500
    queries: 10
  top-heads:
    kind: head_groups
    title: The three top heads together, against random ones
    runs: [linear]
    ablation: mean
    contexts: 200
    queries: 10
  w:
    kind: probe
    title: Where w can be read
    about: From the query's token, and from the mean over all tokens.
    runs: [linear]
    layers: []
    states: [eos, mean]
  w-over-training:
    kind: probe
    title: Where w can be read, over training
    runs: [linear]
    layers: []
    shuffled: false
    references: []
    snapshots: all
  patching:
    kind: patching
    title: Which tokens carry the function
    runs: [linear]
  task-vector:
    kind: task_vector
    title: Whether a task vector transfers to a prompt with no examples
    runs: [linear]

set:
  analyses.relu.lengths: &some [0, 2, 5, 10, 15, 20, 25]
  analyses.tree.lengths: *some
