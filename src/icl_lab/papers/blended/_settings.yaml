# Both settings' models, and the tests behind Tables 2 to 7 and Figures 3 to 5.
extends: claims.yaml

base:
  data: {kind: functions, families: [LC, CC], dim: 3, points: 100}

runs:
  s1-vanilla: {}
  s1-blended: {data: {regime: blended}}
  s1-dirichlet: {data: {regime: blended, blend_concentration: 0.5}}
  s1-noisy: {data: {regime: noisy}}

  s2-vanilla: {data: {families: [LC, QC, R]}}
  s2-blended: {data: {families: [LC, QC, R], regime: blended}}
  s2-dirichlet: {data: {families: [LC, QC, R], regime: blended, blend_concentration: 0.5}}
  s2-noisy: {data: {families: [LC, QC, R], regime: noisy}}

  only-LC: {data: {families: [LC]}}
  only-CC: {data: {families: [CC]}}
  only-QC: {data: {families: [QC]}}
  only-R: {data: {families: [R]}}

claims:
  B1: &setting2
    variants:
      setting 2, literal: {s: s2, blended: s2-blended, noisy: s2-noisy}
      setting 2, c = 0.5: {s: s2, blended: s2-dirichlet, noisy: s2-noisy}
  B2: *setting2
  B3: *setting2
  B4: *setting2

analyses:
  ideal_gap:
    kind: ideal_gap
    title: How far each model lies from its own ideal learner
    about: >-
      This is not in the paper. Each model is tested on its own training distribution, where its
      ideal learner is the ceiling. The shortfall is all that more training could gain there.

  seen:
    kind: accuracy
    title: Accuracy on the training families
    runs: [s1-*, s2-*]
    queries: 2000

  unseen-s1:
    kind: accuracy
    title: "An unseen family: setting 1 on R"
    runs: [s1-*, only-LC, only-CC]
    families: [R]
    mix: [only-LC, only-CC]
    contest: [s1-vanilla, s1-blended, s1-noisy]
    references: &all [ceiling, ideal, selector, majority, knn, logistic, kernel, tree]
    other_assumed_noise: &rates [0.001, 0.1]

  unseen-s2:
    kind: accuracy
    title: "An unseen family: setting 2 on general quadratic functions (GQ)"
    runs: [s2-*, only-LC, only-QC, only-R]
    families: [GQ]
    mix: [only-LC, only-QC, only-R]
    contest: [s2-vanilla, s2-blended, s2-noisy]
    references: *all
    other_assumed_noise: *rates

  training-s1:
    kind: over_training
    title: An unseen family over training, setting 1
    about: This is not in the paper.
    runs: [s1-*]
    families: [R]
    contexts: 200

  training-s2:
    kind: over_training
    title: An unseen family over training, setting 2
    about: This is not in the paper.
    runs: [s2-*]
    families: [GQ]
    contexts: 200

  noise-s1:
    kind: accuracy
    title: Flipped labels, setting 1
    runs: [s1-*]
    flips: [0, 0.1, 0.2, 0.3, 0.4, 0.5]

  noise-s2:
    kind: accuracy
    title: Flipped labels, setting 2
    runs: [s2-*]
    flips: [0, 0.1, 0.2, 0.3, 0.4, 0.5]

  ambiguity:
    kind: ambiguity
    title: Ambiguous contexts
    runs: [s1-vanilla, s1-blended, s1-dirichlet]

  mixture:
    kind: mixture
    title: "Figure 5: contexts that mix LC and CC"
    about: >-
      Target: over 60% on both functions. LC or CC: under 60% on the other one, and over 20
      percentage points ahead of it. The paper finds over 40% of the contexts in Target for the blended model.
      To be right where the two functions agree, and to guess elsewhere, scores 75% on both.
    runs: [s1-vanilla, s1-blended, s1-dirichlet]
    references: [ideal, selector, majority, kernel]

  agreement:
    kind: agreement
    title: "Figure 3: LC against CC"
    about: >-
      An LC and a CC function agree on half of all points, so knowing one says nothing of the other.
      The table shows what a model of one family makes of the other.
    runs: [only-LC, only-CC]

  pictures:
    kind: picture
    title: "Figure 4: the blended models' predictions"
    runs: [s1-blended, s2-blended]
