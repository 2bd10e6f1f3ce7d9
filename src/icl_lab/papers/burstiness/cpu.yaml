# Three numbers of classes, and three sizes of burst. Meant for --seeds 3.
extends: experiments.yaml
profile: cpu

base:
  train: {steps: 2500, validations: 5, snapshots: 10}

sweep:
  data.classes: [64, 512, 8192]
  data.burst: [1, 2, 4]

runs:  # every item's class is drawn on its own
  independent-64: {data: {classes: 64, bursty_share: 0}}
  independent-512: {data: {classes: 512, bursty_share: 0}}
  independent-8192: {data: {classes: 8192, bursty_share: 0}}

claims:
  I1:
    variants:
      bursts of one: {run: classes=64 burst=1, last: 2500}
      independent items (added after the fact): {run: independent-64, last: 2500}
  I2: &sizes {variants: {"2,500 steps": {few: 64, many: 8192, last: 2500}}}
  I3: *sizes
