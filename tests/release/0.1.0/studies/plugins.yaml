plugins: [../plugin.py]
base:
  train: {steps: 10, batch_size: 8, warmup_steps: 0, validations: 2, validation_contexts: 4, snapshots: 1, precision: fp32}
runs:
  classes: {data: {families: [ball], dim: 2, points: 6}, model: {kind: running_mean}}
  numbers: {data: {kind: regression, families: [linear, wave], dim: 2, points: 6}, model: {kind: running_mean}}
  sums: {data: {kind: arithmetic, digits: 1, shots: 2}, model: {kind: decoder, width: 8, layers: 2, heads: 2}}
analyses:
  accuracy: {kind: accuracy, runs: [classes], contexts: 3, queries: 5, references: [ceiling, nearby]}
  error: {kind: error, runs: [numbers], contexts: 3, queries: 2, lengths: [5], references: [nearby]}
  order: {kind: order, contexts: 27, queries: 3, options: {shift: 2}, references: [majority, blind, zero]}
