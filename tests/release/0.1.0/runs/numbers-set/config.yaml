code: {}
seed: 0
data:
  kind: regression
  families:
  - linear
  weights: []
  dim: 2
  points: 6
  scale: 1.0
  noise: 0.0
  renormalise: false
  sparsity: 3
  hidden: 100
  depth: 4
  pool: null
  examples: null
  dim_ramp: null
  points_ramp: null
model:
  kind: set
  width: 8
  layers: 2
  heads: 2
  query_share: 0.4
train:
  recipe: tuned
  steps: 16
  batch_size: 4
  micro_batch_size: null
  optimizer: adam
  lr: 0.01
  muon_lr: 0.015
  weight_decay: 0.1
  warmup_steps: 2
  decay_share: 0.9
  clip: 1.0
  precision: fp32
  compile: false
  device_batches: false
  keep: last
  validations: 2
  validation_contexts: 4
  snapshots: 8
  checkpoint_seconds: 30.0
  tensorboard: false
imported: ''
pool_is_lost: false
