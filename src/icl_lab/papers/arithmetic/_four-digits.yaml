# The decoder that learns the paper's four digits from scratch. A token holds one decimal place of
# x, y and z, and the operands grow as training goes on.
extends: published.yaml

base:
  data:
    kind: arithmetic
    digits: 4
    shots: 4
    queries: 6
    curriculum_steps: 8000
    test: {coefficients: [[5], &all [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]]}
  model: {kind: decoder, layout: columns, layers: 6, width: 64}
  train: {steps: 32000, batch_size: 16, muon_lr: 0.007, validations: 16, validation_contexts: 300, snapshots: 1}

analyses:
  exact_match:
    kind: exact_match
    title: Exact match of the generated answer
  probe:
    kind: probe
    title: "Figure 5: what the probe reads"
    about: >-
      The paper probes its encoder's last layer. A decoder's last layers already work on the answer,
      so each model is probed at the layer that reads its own training tasks best.
    runs: [train*]
    over: {coefficients: [*all, *all]}
    contexts: 100000
    layers: []
    choose_layer: true
    references: [ceiling]
