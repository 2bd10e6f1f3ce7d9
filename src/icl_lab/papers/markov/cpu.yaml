# The small model at its paper's size, and pools that train long enough to leave inference.
extends: claims.yaml
profile: cpu

base:
  train: {steps: 6000, snapshots: [0, 10, 30, 100, 300, 750, 1500, 3000, 4500]}

runs:
  small: {train: {steps: 2000}}
  pool-16: {data: {states: 6, pool: 16}}
  pool-64: {data: {states: 6, pool: 64}}

claims:
  M1: {variants: {"2,000 steps": {early: 200, last: 2000}}}
  M2: &steps {variants: {100 tokens: {middle: 750, last: 6000, context: 99}}}
  M3: *steps
  M4: *steps
  M5: *steps
