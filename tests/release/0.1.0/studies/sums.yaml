base:
  data: {kind: arithmetic, coefficients: [[0, 1, 3], [0, 1]], digits: 1, shots: 2, test: {coefficients: [[2], [0, 1]]}}
  model: {width: 8, layers: 2, heads: 2}
  train: {steps: 150, batch_size: 32, lr: 0.02, warmup_steps: 0, validations: 2, validation_contexts: 8, snapshots: 1, precision: fp32}
runs:
  encoder: {}
  decoder: {model: {kind: decoder}}
analyses:
  exact_match: {kind: exact_match, contexts: 102}
  probe: {kind: probe, contexts: 200, layers: [1, -1], states: [eos, mean]}
  task_map: {kind: task_map, runs: [encoder], contexts: 4, references: [ideal, selector, blind]}
  mistakes: {kind: mistakes, runs: [encoder], contexts: 102}
  identifiability: {kind: identifiability, runs: [encoder], contexts: 102, digits: 1, shots: [0, 2]}
  patching: {kind: patching, contexts: 20}
  attention: {kind: attention, contexts: 102, points: 1}
