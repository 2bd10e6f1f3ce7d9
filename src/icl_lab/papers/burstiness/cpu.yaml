# Three numbers of classes, and three sizes of burst. Meant for --seeds 3.
extends: experiments.yaml
profile: cpu

base:
  train: {steps: 2500, validations: 5, snapshots: 10}

sweep:
  data.classes: [64, 512, 8192]
  data.burst: [1, 2, 4]

claims:
  I1: &sizes {variants: {"2,500 steps": {few: 64, many: 8192, last: 2500}}}
  I2: *sizes
  I3: *sizes
