# Every mixer at two widths, each at the best of three rates.
extends: experiments.yaml
profile: cpu

base:
  data: {vocabulary: 256, pairs: 64, also: [{pairs: 8}, {pairs: 16}, {pairs: 32}]}
  train: {steps: 1500, batch_size: 16, validations: 4, validation_contexts: 50, snapshots: 1}

sweep:
  model.mixer: [softmax, linear, mamba2, delta, gated_delta, lstm, gru]
  model.width: [24, 48]

best_over:
  train.lr_scale: [0.3, 1, 3]

claims:
  R1: &size {variants: {64 pairs: {width: 24, pairs: 64}}}
  R2: *size
