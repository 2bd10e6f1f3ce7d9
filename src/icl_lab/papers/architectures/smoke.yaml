# Every experiment, to test the machinery.
extends: experiments.yaml
profile: smoke
caveat: "Smoke test: these models and tests are too small to mean anything."

base:
  model: {width: 8}
match_parameters: 6000

set:
  train: {steps: 2, batch_size: 4, warmup_steps: 0, validations: 1, validation_contexts: 2}
  analyses.*.contexts: 2
