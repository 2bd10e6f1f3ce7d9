# Setting 1 on the GPT-2 of paper.yaml, to see whether the answers of causal.yaml depend on its small
# models. Those keep the headlines, whatever these show. It wants a GPU.
extends: _causal.yaml
title: Blended training on function mixtures, with a full-size GPT-2
profile: gpt2

base:
  model: {kind: gpt2, width: 256, layers: 8, heads: 8}
  # The best of three rates, by the validation loss of a vanilla model of another seed.
  train: {steps: 2500, batch_size: 64, lr: 0.001, muon_lr: 0.01, weight_decay: 0.05, warmup_steps: 100, decay_share: 0.8, validations: 5, snapshots: 3}

runs:
  only-LC: &half {train: {steps: 1250}}  # as many LC prompts as s1-vanilla has
  only-CC: *half
