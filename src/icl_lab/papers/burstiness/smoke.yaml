# Every experiment, to test the machinery.
extends: experiments.yaml
profile: smoke
caveat: "Smoke test: these models and tests are too small to mean anything."

base:
  data: {labels: 4, dim: 4}
  model: {width: 8}
  train: {steps: 4, batch_size: 4, validations: 1, validation_contexts: 4, snapshots: 2}

sweep:
  data.classes: [4, 16]
  data.burst: [1, 4]

set:
  analyses.*.contexts: 8

claims:
  I1: {variants: {4 steps: {run: classes=4 burst=1, last: 4}}}
  I2: &sizes {variants: {4 steps: {few: 4, many: 16, last: 4}}}
  I3: *sizes
