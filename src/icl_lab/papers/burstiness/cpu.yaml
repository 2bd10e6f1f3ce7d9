# Four numbers of classes, and three sizes of burst.
extends: experiments.yaml
profile: cpu

base:
  train: {steps: 4000, snapshots: 20}

sweep:
  data.classes: [64, 256, 1024, 8192]
  data.burst: [1, 2, 4]

claims:
  I1: &sizes {variants: {"4,000 steps": {few: 64, many: 8192, last: 4000}}}
  I2: *sizes
  I3: *sizes
