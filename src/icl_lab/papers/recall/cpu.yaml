# Every mixer at two widths, each at the best of three rates. Meant for --seeds 3.
extends: experiments.yaml
profile: cpu

base:
  data: {vocabulary: 160, pairs: 64, also: [{pairs: 4}, {pairs: 8}, {pairs: 16}, {pairs: 32}]}
  train: {steps: 1000, batch_size: 16, muon_lr: 0.02, validations: 2, validation_contexts: 50, snapshots: 1}

sweep:
  model.mixer: [softmax, linear, mamba2, delta, gated_delta, lstm, gru]
  model.width: [24, 48]

# Adam's rate, which moves the embeddings and the convolution. It matters more here than Muon's.
best_over:
  train.lr: [0.005, 0.02, 0.08]

claims:
  R1: &size {variants: {64 pairs: {width: 24, pairs: 64}}}
  R2: *size
  R3: *size
