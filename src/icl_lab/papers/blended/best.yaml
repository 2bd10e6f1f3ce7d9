title: Toward the Bayes ceiling
about: Setting 1, vanilla, on a deeper set model.

base:
  data: {kind: functions, families: [LC, CC]}
  model: {kind: set, layers: 8, query_share: 0.3}
  train: {steps: 8000, lr: 0.005, muon_lr: 0.006, weight_decay: 0.03, validations: 4}

analyses:
  accuracy: {kind: accuracy, title: Accuracy on the training families, references: [ceiling, majority]}
