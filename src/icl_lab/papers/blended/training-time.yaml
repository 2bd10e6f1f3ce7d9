title: Setting 1 on a causal decoder, over a long training
about: >-
  The paper's tests of setting 1, on a causal model and at each snapshot. It trains on LC and CC,
  and never on R. The rates stay level until the last fifth of the steps, so that the snapshots
  before then differ in training time alone.
extends: claims.yaml

sweep: {seed: [0, 1, 2]}

base:
  data: {kind: functions, families: [LC, CC]}
  # As many prompts as the set models of long.yaml train on.
  model: {width: 32, mlp: gated, mlp_width: 64}
  train: {recipe: quick, steps: 8000, lr: 0.005, muon_lr: 0.006, decay_share: 0.2, snapshots: 5, validations: 5}

runs:
  s1-vanilla: {}
  s1-blended: {data: {regime: blended}}
  s1-dirichlet: {data: {regime: blended, blend_concentration: 0.5}}
  s1-noisy: {data: {regime: noisy}}
  only-LC: {data: {families: [LC]}}
  only-CC: {data: {families: [CC]}}

analyses:
  ideal_gap:
    kind: ideal_gap
    title: How far each model lies from its own ideal learner
  seen:
    kind: accuracy
    title: Accuracy on the training families
    runs: [s1-*]
  unseen-s1: &unseen
    kind: accuracy
    title: "An unseen family: R"
    families: [R]
    mix: [only-LC, only-CC]
    contest: [s1-vanilla, s1-blended, s1-noisy]
    references: [ceiling, ideal, selector, majority, kernel]
  noise-s1: &flipped
    kind: accuracy
    title: Flipped labels
    runs: [s1-*]
    flips: [0.1, 0.2, 0.3]
    reference_contexts: 100
  stacked-s1:
    <<: *flipped
    title: Flipped labels, with each of the paper's levels stacked on the last
    flips: [0.26, 0.404]
  ambiguity:
    kind: ambiguity
    title: Ambiguous contexts
    runs: &three [s1-vanilla, s1-blended, s1-dirichlet]
  mixture: &mixture
    kind: mixture
    title: "Figure 5: contexts that mix LC and CC"
    runs: *three
    references: [ideal, selector, majority, kernel]

  training-s1: {<<: *unseen, title: "R over training, beside Mix", contest: [], contexts: 200, snapshots: all}
  flips-over-training:
    <<: *flipped
    title: Flipped labels over training
    flips: [0, 0.1, 0.26, 0.404]
    contexts: 100
    snapshots: all
    references: [ceiling, majority]
  strategies:
    {kind: strategies, title: "Does it select a known function on R?", runs: *three, families: [R]}
  mixture-over-training: {<<: *mixture, title: Mixed contexts over training, contexts: 200, snapshots: all}
