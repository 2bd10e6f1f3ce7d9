# The corners of the sweep.
extends: experiments.yaml
profile: demo

base:
  train: {steps: 1000, validations: 5, snapshots: 10}

sweep:
  data.classes: [64, 8192]
  data.burst: [1, 4]

runs:  # every item's class is drawn on its own
  independent-64: {data: {classes: 64, bursty_share: 0}}

claims:
  I1:
    variants:
      bursts of one: {run: classes=64 burst=1, last: 1000}
      independent items (added after the fact): {run: independent-64, last: 1000}
  I2: &sizes {variants: {"1,000 steps": {few: 64, many: 8192, last: 1000}}}
  I3: *sizes
