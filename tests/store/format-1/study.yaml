# What made study/, with `icl run`. Nothing in this folder may ever change.
base:
  model: {width: 4, layers: 1, heads: 2}
  train: {steps: 4, batch_size: 4, warmup_steps: 0, validations: 2, validation_contexts: 4, snapshots: 2, precision: fp32}
runs:
  classes: {data: {kind: functions, points: 6}}
  numbers: {data: {kind: regression, dim: 2}, model: {kind: gpt2}}
  sums: {data: {kind: arithmetic, digits: 1, shots: 2}, model: {decoder_layers: 1}}
analyses:
  - {kind: accuracy, runs: [classes], contexts: 4, queries: 5, references: [ceiling]}
  - {kind: exact_match, runs: [sums], contexts: 4, references: [ceiling]}
