# Every experiment, to test the machinery.
extends: experiments.yaml
profile: smoke
caveat: "Smoke test: these models and tests are too small to mean anything."

base:
  data: {points: 12}
  model: {width: 16, layers: 1}
  train: {steps: 6, batch_size: 8, warmup_steps: 0, validations: 2, validation_contexts: 8, snapshots: 2}

set:
  analyses.*.contexts: 8
  analyses.*.queries: 20
  analyses.length-s1.longer: [20]
  analyses.context_length.lengths: [0, 4, 11]
