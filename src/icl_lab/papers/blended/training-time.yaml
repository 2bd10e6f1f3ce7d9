title: An unseen family over a long training
about: >-
  Setting 1 trains on LC and CC, and never on R. The rates stay level until the last fifth of the
  steps, so that the snapshots before then differ in training time alone.

base:
  data: {kind: functions, families: [LC, CC]}
  train: {steps: 10000, decay_share: 0.2, snapshots: 10}

sweep:
  data.regime: [vanilla, blended, noisy]

analyses:
  over_training:
    kind: over_training
    title: Accuracy at each snapshot
    families: [R, LC, CC]
    contexts: 500
