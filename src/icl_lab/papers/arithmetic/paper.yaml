# The published settings. They need a GPU, and the hf extra.
extends: experiments.yaml
profile: paper

base:
  data: {digits: 4, notation: cipher, examples: 200000, validation_share: 0.2}
  model: {kind: hf, name: google/byt5-base}
  train:
    steps: 250000  # 100 epochs of 160,000 examples, in batches of 64
    batch_size: 64
    lr: 1e-4
    validations: 250  # every 1,000 steps
    snapshots: 1
    checkpoint_seconds: 900

set:
  analyses.probe.contexts: 100000
