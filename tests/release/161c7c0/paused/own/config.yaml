code:
  family wave: 989ebede0cac
  inputs square: 41a09f65e15b
  mixer summing: d510609285de
seed: 0
data:
  kind: regression
  dim: 2
  points: 5
  families:
  - wave
  weights: []
  inputs: square
  scale: 1.0
  noise: 0.0
  renormalise: false
  noise_levels: []
  outliers: 0.0
  skew_each_prompt: false
  sparsity: 3
  hidden: 100
  depth: 4
  pool: null
  examples: null
  dim_ramp: null
  points_ramp: null
model:
  kind: tuned
  width: 4
  layers: 2
  heads: 2
  mixer:
  - summing
  - softmax
  conv: 0
  position_encoding: auto
  mlp: plain
  mlp_width: null
  layout: paired
  position_init: sinusoidal
  positions: null
train:
  recipe: tuned
  start_from: ''
  steps: 6
  batch_size: 4
  micro_batch_size: null
  optimizer: muon
  lr: 0.003
  muon_lr: 0.02
  lr_scale: 1.0
  weight_decay: 0.01
  warmup_steps: 0
  decay_share: 0.6
  clip: 1.0
  precision: fp32
  compile: false
  cuda_graph: false
  device_batches: false
  keep: last
  validations: 2
  validation_contexts: 4
  snapshots: 1
  snapshot_spacing: even
  checkpoint_seconds: 30.0
  tensorboard: false
imported: ''
pool_is_lost: false
parent: ''
