# Every experiment, to test the machinery.
extends: experiments.yaml
profile: smoke
caveat: "Smoke test: these models and tests are too small to mean anything."

base:
  data: {points: 12}
  model: {width: 16, layers: 1}
  train: {steps: 6, batch_size: 8, warmup_steps: 0, validations: 2, validation_contexts: 8, snapshots: 1}

set:
  analyses.*.contexts: 8
  analyses.*.queries: 20
