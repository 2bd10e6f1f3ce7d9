# Every model and experiment of the paper. A profile extends this file with its sizes.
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

  # Always interleaved: paired tokens do a previous-token head's work, and would hide that head.
  heads-vanilla-4x4: {model: &4x4 {layout: interleaved, layers: 4, heads: 4}}
  heads-vanilla-8x4: {model: &8x4 {layout: interleaved, layers: 8, heads: 4}}
  heads-vanilla-8x8: {model: &8x8 {layout: interleaved, layers: 8, heads: 8}}
  heads-blended-4x4: {model: *4x4, data: {regime: blended}}
  heads-blended-8x4: {model: *8x4, data: {regime: blended}}
  heads-blended-8x8: {model: *8x8, data: {regime: blended}}
  heads-dirichlet-4x4: {model: *4x4, data: {regime: blended, blend_concentration: 0.5}}

repeat: [s1-*, s2-*, only-*, heads-*-4x4]

analyses:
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

  length-s1:
    kind: context_length
    title: Learning within a context, setting 1
    about: This is not in the paper. R is the unseen family.
    runs: [s1-*]
    families: [LC, CC, R]
    longer: [200, 400]

  length-s2:
    kind: context_length
    title: Learning within a context, setting 2
    about: This is not in the paper. GQ is the unseen family.
    runs: [s2-*]
    families: [LC, QC, R, GQ]

  labels:
    kind: labels
    title: Shuffled, random and inverted labels
    about: This is not in the paper.
    runs: [s1-vanilla, s1-blended]
    contexts: 200

  ambiguity:
    kind: ambiguity
    title: Ambiguous contexts
    runs: [s1-vanilla, s1-blended, s1-dirichlet]

  mixture:
    kind: mixture
    title: "Figure 5: contexts that mix LC and CC"
    about: >-
      Target: over 60% on both functions. LC or CC: under 60% on the other one, and over 20 points
      ahead of it. The paper finds over 40% of the contexts in Target for the blended model.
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

  heads:
    kind: heads
    title: "Figures 2 and 6 to 8: zeroing each attention head"
    runs: [heads-*]
    top: [5, 10]

  heads-mean:
    kind: heads
    title: Holding each head at its mean
    about: This is not in the paper. Zeroing a head also shifts what later layers expect; this does not.
    runs: [heads-*-4x4]
    ablation: mean
    top: [5, 10]

  head-groups:
    kind: head_groups
    title: Zeroing three heads at once
    about: This is not in the paper.
    runs: [heads-*-4x4]

  attention:
    kind: attention
    title: Where the heads look
    about: This is not in the paper. The tokens are x1, y1, x2, y2 and so on.
    runs: [heads-vanilla-4x4]

  patching:
    kind: patching
    title: Where the function travels from the context to the query
    about: This is not in the paper.
    runs: [heads-vanilla-4x4, heads-blended-4x4]
