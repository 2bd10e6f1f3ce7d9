# Every experiment, to test the machinery.
extends: experiments.yaml
profile: smoke
caveat: "Smoke test: these models and tests are too small to mean anything."

base:
  data: {dim: 4, points: 7, dim_ramp: {start: 3, every: 2}, points_ramp: {start: 5, every: 2}}
  model: {width: 16, layers: 1}
  train: {steps: 6, batch_size: 8, warmup_steps: 0, validations: 2, validation_contexts: 8, snapshots: 2}

runs:
  linear-small: {model: {width: 8}}
  linear-tiny: {model: {width: 4}}

set:
  analyses.*.contexts: 8
  analyses.*.lengths: [0, 3, 6]
