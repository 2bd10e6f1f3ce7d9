# Short runs. The small model keeps its paper's 2,000 steps.
extends: claims.yaml
profile: demo

base:
  train: {steps: 1000, batch_size: 16, snapshots: [0, 10, 30, 100, 250, 500]}

runs:
  small: {train: {steps: 2000, batch_size: 32, snapshots: 10}}
  tuned: {train: {steps: 500}}

claims:
  M1: {variants: {"2,000 steps": {early: 200, last: 2000}}}
  M2: &steps {variants: {100 tokens: {middle: 250, last: 1000, context: 99}}}
  M3: *steps
  M4: *steps
  M5: *steps
