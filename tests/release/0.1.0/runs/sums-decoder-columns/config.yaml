code: {}
seed: 0
data:
  coefficients:
  - - 0
    - 1
    - 3
  - - 1
    - 2
  tasks: null
  kind: arithmetic
  digits: 1
  operands: by_length
  shots: 2
  queries: 2
  curriculum_steps: 0
  modulus: null
  notation: cipher
  examples: null
  validation_share: 0.2
  test:
    coefficients:
    - - 2
    - - 1
      - 2
    tasks: null
    held_out: true
model:
  kind: decoder
  layout: columns
  width: 8
  layers: 2
  decoder_layers: 2
  heads: 2
train:
  recipe: tuned
  steps: 16
  batch_size: 4
  micro_batch_size: null
  optimizer: muon
  lr: 0.003
  muon_lr: 0.01
  weight_decay: 0.05
  warmup_steps: 2
  decay_share: 0.6
  clip: 1.0
  precision: fp32
  compile: false
  device_batches: false
  keep: best
  validations: 2
  validation_contexts: 4
  snapshots: 8
  checkpoint_seconds: 30.0
  tensorboard: false
imported: ''
pool_is_lost: false
