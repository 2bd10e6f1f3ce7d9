plugins: [plugin.py]
base:
  data: {kind: regression, dim: 2, points: 5, families: [wave], inputs: square}
  model: {width: 4, layers: 1, mixer: summing}
  train: {steps: 4, batch_size: 4, validations: 1, validation_contexts: 4, snapshots: 2}
analyses:
  error: {kind: error, contexts: 5, lengths: [4], reference_contexts: 3, references: [zero, mean_label]}
