code: {}
seed: 0
data:
  kind: functions
  families:
  - LC
  - CC
  weights: []
  dim: 2
  points: 6
  regime: vanilla
  blend_concentration: null
  noisy_share: 1.0
model:
  kind: gpt2
  width: 8
  layers: 2
  heads: 2
  layout: shared
  position_init: random
  positions: null
train:
  recipe: tuned
  steps: 16
  batch_size: 4
  micro_batch_size: null
  optimizer: adam
  lr: 0.003
  muon_lr: 0.02
  weight_decay: 0.01
  warmup_steps: 2
  decay_share: 0.6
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
