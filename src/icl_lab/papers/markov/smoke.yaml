# Every experiment, to test the machinery.
extends: claims.yaml
profile: smoke
caveat: "Smoke test: these models and tests are too small to mean anything."

set:
  data.length: 9
  model.width: 8
  train: {steps: 4, batch_size: 4, validations: 1, validation_contexts: 4, snapshots: 2}
  analyses.stages.contexts: 6
  analyses.score.contexts: 6
  analyses.induction.contexts: 8
  analyses.pools.contexts: 6

claims:
  M1: &steps {variants: {4 steps: {early: 2, middle: 2, last: 4, context: 8}}}
  M2: *steps
  M3: *steps
  M4: *steps
  M5: *steps
