# icl run examples/order.yaml --out out/order
title: Does the order of a context matter?
plugins: [order.py]
base:
  data: {kind: regression, dim: 3}
  train: {steps: 1000}
runs:
  transformer: {}
  recurrent: {model: {kind: gru, options: {width: 128}}}
analyses:
  - {kind: error, references: [ceiling, one_pass_of_sgd, zero]}
  - {kind: order, references: [ideal, one_pass_of_sgd]}
