# The corners of the sweep.
extends: experiments.yaml
profile: demo

base:
  train: {steps: 1000, validations: 5, snapshots: 10}

sweep:
  data.classes: [64, 8192]
  data.burst: [1, 4]

claims:
  I1: &sizes {variants: {"1,000 steps": {few: 64, many: 8192, last: 1000}}}
  I2: *sizes
  I3: *sizes
