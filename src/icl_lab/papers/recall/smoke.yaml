# Every mixer, to test the machinery.
extends: experiments.yaml
profile: smoke
caveat: "Smoke test: these models and tests are too small to mean anything."

base:
  data: {vocabulary: 16, pairs: 4, also: [{pairs: 2}]}
  train: {steps: 2, batch_size: 4, validations: 1, validation_contexts: 4, snapshots: 1}

sweep:
  model.mixer: [softmax, linear, mamba2, delta, gated_delta, lstm, gru]
  model.width: [8]

set:
  analyses.capacity.contexts: 4

claims:
  R1: &size {variants: {4 pairs: {width: 8, pairs: 4}}}
  R2: *size
  R3: *size
