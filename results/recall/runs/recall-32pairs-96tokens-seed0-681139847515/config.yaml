code: {}
seed: 0
data:
  kind: recall
  vocabulary: 128
  pairs: 32
  length: null
  also:
  - pairs: 4
    length: null
  - pairs: 8
    length: null
  - pairs: 16
    length: null
  filler: blank
  gap_power: 0.01
model:
  kind: tuned
  width: 24
  layers: 2
  heads: 1
  mixer: mamba2
  conv: 3
  position_encoding: none
  mlp: none
  mlp_width: null
train:
  recipe: tuned
  start_from: ''
  steps: 1000
  batch_size: 16
  micro_batch_size: null
  optimizer: muon
  lr: 0.003
  muon_lr: 0.02
  lr_scale: 1.0
  weight_decay: 0.01
  warmup_steps: 50
  decay_share: 0.6
  clip: 1.0
  precision: fp32
  compile: false
  cuda_graph: false
  device_batches: false
  keep: last
  validations: 4
  validation_contexts: 50
  snapshots: 1
  snapshot_spacing: even
  checkpoint_seconds: 30.0
  tensorboard: false
imported: ''
pool_is_lost: false
parent: ''
