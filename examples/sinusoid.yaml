# icl run examples/sinusoid.yaml --out out/sinusoid
title: Waves
plugins: [sinusoid.py]
base:
  data: {kind: wave, points: 11, options: {noise: 0.2}}
  model: {width: 32, layers: 3}
  train: {steps: 800, snapshots: 8, snapshot_spacing: log}
analyses:
  - {kind: context_length, queries: 20, references: [ceiling, knn, zero]}
  - {kind: over_training, queries: 20}
  - {kind: heads, queries: 20}
  - {kind: probe, contexts: 2000, layers: []}
  - {kind: task_vector}
