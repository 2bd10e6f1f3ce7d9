code: {}
seed: 0
data:
  kind: functions
  families:
  - LC
  - CC
  weights: []
  dim: 3
  points: 6
  regime: vanilla
  blend_concentration: null
  noisy_share: 1.0
model:
  kind: tuned
  layout: paired
  width: 4
  layers: 1
  heads: 2
  position_init: sinusoidal
  positions: null
train:
  recipe: tuned
  steps: 4
  batch_size: 4
  micro_batch_size: null
  optimizer: muon
  lr: 0.003
  muon_lr: 0.02
  weight_decay: 0.01
  warmup_steps: 0
  decay_share: 0.6
  clip: 1.0
  precision: fp32
  compile: false
  device_batches: false
  keep: last
  validations: 2
  validation_contexts: 4
  snapshots: 2
  checkpoint_seconds: 30.0
  tensorboard: false
imported: ''
pool_is_lost: false
