# The small model at its paper's size, and pools that train for longer. Meant for --seeds 3.
extends: claims.yaml
profile: cpu

base:
  train: {steps: 4000, batch_size: 16, snapshots: [0, 10, 30, 100, 250, 500, 1000, 2000]}

runs:
  small: {train: {steps: 2000, batch_size: 32}}
  tuned: {train: {steps: 1500, snapshots: [0, 10, 30, 100, 250, 500]}}

claims:
  M1: {variants: {"2,000 steps": {early: 200, last: 2000}}}
  M2: &steps {variants: {100 tokens: {middle: 500, last: 4000, context: 99}}}
  M3: *steps
  M4: *steps
  M5: *steps
