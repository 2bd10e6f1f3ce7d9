base:
  data: {kind: regression, dim: 3, points: 5}
  model: {width: 8, layers: 2}
  train: {steps: 10, batch_size: 8, warmup_steps: 0, validations: 2, validation_contexts: 4, snapshots: 1}
runs:
  linear: {}
  pooled: {data: {families: [sparse], sparsity: 2, pool: 4, noise: 0.3}, model: {kind: gpt2}}
analyses:
  error: {kind: error, contexts: 27, queries: 2, reference_contexts: 3, lengths: [0, 4]}
  shifts: {kind: error, runs: [pooled], contexts: 3, queries: 2, lengths: [2], references: [ceiling, ideal], shifts: [new_tasks, orthant, opposite, orthogonal, repeated, subspace, skewed, scale_x=2, scale_w=2, noise=1]}
  baselines: {kind: error, runs: [linear], contexts: 2, queries: 2, lengths: [4], families: [quadratic, sign], references: [ceiling, ridge, lasso, network, tree, boosting]}
  attention: {kind: attention, runs: [linear], contexts: 27, points: 2}
