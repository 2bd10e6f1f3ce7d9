# Every experiment, to test the machinery.
extends: experiments.yaml
profile: smoke
caveat: "Smoke test: these models and tests are too small to mean anything."

base:
  data: {digits: 1}
  model: {width: 16, layers: 1, decoder_layers: 1, heads: 2}
  train: {steps: 6, batch_size: 8, warmup_steps: 0, validations: 2, validation_contexts: 50, snapshots: 1}

set:
  analyses.exact_match.contexts: 50
  analyses.probe.contexts: 300
  analyses.task_map.contexts: 2
  analyses.patching.contexts: 20
  analyses.mistakes.contexts: 20
