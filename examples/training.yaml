title: How soon does each method learn linear regression?
plugins: [training.py]
base:
  data: {kind: regression, dim: 2, points: 11}
  model: {width: 32, layers: 2}
  train: {steps: 600, validations: 30, stop_at: {metric: error, below: 0.3}}
runs:
  muon: {}
  muon-huber: {train: {loss: huber}}
  sgd: {train: {optimizer: sgd, lr: 0.1, optimizer_options: {momentum: 0.95}}}
