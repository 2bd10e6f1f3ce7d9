# Setting 1 on causal models, as the paper's are, trained until vanilla is about as accurate as its.
extends: claims.yaml
title: Blended training on function mixtures, with causal models
profile: causal

sweep: {seed: [0, 1, 2]}

base:
  data: {kind: functions, families: [LC, CC], dim: 3, points: 100}
  model: {width: 32, layers: 10, heads: 2, mlp: gated, mlp_width: 64}
  train: {recipe: quick, steps: 30000, lr_scale: 0.4, validations: 6, snapshots: 3}

runs:
  s1-vanilla: {}
  s1-blended: {data: {regime: blended}}
  s1-dirichlet: {data: {regime: blended, blend_concentration: 0.5}}
  s1-noisy: {data: {regime: noisy}}
  only-LC: {data: {families: [LC]}, train: &half {steps: 15000}}  # as many LC prompts as s1-vanilla has
  only-CC: {data: {families: [CC]}, train: *half}

analyses:  # the tests of long.yaml
  ideal_gap:
    kind: ideal_gap
    title: How far each model lies from its own ideal learner
    about: This is not in the paper.
    runs: [s1-*]
  seen:
    kind: accuracy
    title: Accuracy on the training families
    runs: [s1-*]
    queries: 200
  unseen-s1:
    kind: accuracy
    title: "An unseen family: R"
    families: [R]
    mix: [only-LC, only-CC]
    contest: [s1-vanilla, s1-blended, s1-noisy]
    references: [ceiling, ideal, selector, majority, kernel]
  training-s1:
    kind: over_training
    title: An unseen family over training
    about: This is not in the paper.
    runs: [s1-*]
    families: [R]
    contexts: 200
    references: [majority]
  noise-s1:
    kind: accuracy
    title: Flipped labels
    runs: [s1-*]
    flips: [0.1, 0.2, 0.3]
    reference_contexts: 100
  ambiguity:
    kind: ambiguity
    title: Ambiguous contexts
    runs: &three [s1-vanilla, s1-blended, s1-dirichlet]
  mixture:
    kind: mixture
    title: "Figure 5: contexts that mix LC and CC"
    about: >-
      Target: over 60% on both functions. LC or CC: under 60% on the other one, and over 20
      percentage points ahead of it. The paper finds over 40% of the contexts in Target for the blended model.
    runs: *three
    references: [ideal, selector, majority, kernel]

paper:
  gaps:  # as in long.yaml, a reading counts where it halves the gap, or brings it within 3 points
    blended.table2.blended.CC: &shares
      cause: reading
      shown_by: seen
      note: Where a gap is put down to a reading, blending with shares for each prompt (c = 0.5) at least halves it.
    blended.table5.blended.*: {<<: *shares, shown_by: ambiguity}
    blended.table7.*.blended-flip10: &flipped {<<: *shares, shown_by: noise-s1}
    blended.table7.*.blended-flip20: *flipped
