title: Why the paper's vanilla model falls to chance under noise
about: >-
  No LC function fits a context with flipped labels, so its training does not say what a vanilla
  model should answer. CC and QC functions give x and −x the same label, and LC functions opposite
  ones: a model that falls back on CC or QC scores 50% on LC. These causal models train for long,
  and are tested at the paper's noise levels, as written and stacked.

base:
  data: {kind: functions}
  train: {steps: 40000, muon_lr: 0.005, decay_share: 0.2, snapshots: 8, validations: 8}

runs:
  s1-vanilla: {data: {families: [LC, CC]}}
  s2-vanilla: {data: {families: [LC, QC, R]}}

analyses:
  flipped: &flipped
    kind: accuracy
    title: Flipped labels
    flips: [0, 0.1, 0.2, 0.26, 0.3, 0.404]
    references: [ceiling, majority]
  flips-over-training:
    {<<: *flipped, title: Over training, flips: [0, 0.1, 0.26, 0.404], contexts: 200, snapshots: all}
  ambiguity:
    kind: ambiguity
    title: Ambiguous contexts
    runs: [s1-vanilla]
  unseen:
    kind: accuracy
    title: Families never trained on
    families: [R, GQ]
    references: [ceiling, majority]
  ideal_gap:
    kind: ideal_gap
    title: How far each model lies from its own ideal learner
