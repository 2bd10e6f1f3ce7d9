code: {}
seed: 5
data:
  kind: arithmetic
  coefficients:
  - - 0
    - 1
    - 2
    - 3
    - 4
    - 6
    - 7
    - 8
    - 9
  - - 0
    - 1
    - 2
    - 3
    - 4
    - 6
    - 7
    - 8
    - 9
  tasks: null
  pool: null
  digits: 1
  operands: by_length
  restrict: null
  shots: 4
  queries: 6
  curriculum_steps: 0
  modulus: null
  notation: cipher
  examples: null
  validation_share: 0.2
  test:
    coefficients:
    - - 5
    - - 0
      - 1
      - 2
      - 3
      - 4
      - 6
      - 7
      - 8
      - 9
    tasks: null
    held_out: true
model:
  kind: decoder
  width: 64
  layers: 6
  loops: 1
  heads: 4
  mixer: softmax
  conv: 0
  position_encoding: auto
  mlp: gated
  mlp_width: null
  layout: columns
  decoder_layers: 2
  digit_order: lowest_first
train:
  recipe: tuned
  start_from: ''
  steps: 5000
  stop_at: null
  batch_size: 32
  micro_batch_size: null
  loss: default
  loss_options: {}
  optimizer: muon
  optimizer_options: {}
  lr: 0.003
  muon_lr: 0.01
  momentum_warmup_steps: 0
  lr_scale: 1.0
  weight_decay: 0.05
  warmup_steps: 50
  decay_share: 0.6
  clip: 1.0
  precision: auto
  compile: true
  cuda_graph: auto
  device_batches: false
  keep: best
  validations: 5
  validation_contexts: 300
  snapshots: 1
  snapshot_spacing: even
  checkpoint_seconds: 30.0
  tensorboard: false
imported: ''
pool_is_lost: false
parent: ''
ancestors: []
data_start: {}
