# The runs and tests of setting 1, which causal.yaml and gpt2.yaml give their models.
extends: claims.yaml

sweep: {seed: [0, 1, 2]}

base:
  data: {kind: functions, families: [LC, CC], dim: 3, points: 100}

runs:
  s1-vanilla: {}
  s1-blended: {data: {regime: blended}}
  s1-dirichlet: {data: {regime: blended, blend_concentration: 0.5}}
  s1-noisy: {data: {regime: noisy}}
  only-LC: {data: {families: [LC]}}
  only-CC: {data: {families: [CC]}}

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
