# Meant for three seeds: --seeds 3.
extends: experiments.yaml
profile: cpu

base:
  model: {width: 32}
  train: {steps: 1000, muon_lr: 0.01}
match_parameters: 32000
best_over: {train.lr_scale: [0.33, 1, 3]}
