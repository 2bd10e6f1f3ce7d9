# Every mixer at one width and one rate.
extends: experiments.yaml
profile: demo

base:
  data: {vocabulary: 128, pairs: 32, also: [{pairs: 4}, {pairs: 8}, {pairs: 16}]}
  train: {steps: 1000, batch_size: 16, validations: 4, validation_contexts: 50, snapshots: 1}

sweep:
  model.mixer: [softmax, linear, mamba2, delta, gated_delta, lstm, gru]
  model.width: [24]

claims:
  R1: &size {variants: {32 pairs: {width: 24, pairs: 32}}}
  R2: *size
  R3: *size
