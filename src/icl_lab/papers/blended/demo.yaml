# A first real result: the three regimes of setting 1.
extends: published.yaml
profile: demo
names: {s1-vanilla: vanilla, s1-blended: blended, s1-noisy: noisy}

base:
  data: {kind: functions, families: [LC, CC], dim: 3, points: 100}
  train: {steps: 1000, validations: 10}

runs:
  s1-vanilla: {}
  s1-blended: {data: {regime: blended}}
  s1-noisy: {data: {regime: noisy}}

analyses:
  seen:
    kind: accuracy
    title: Accuracy on the training families
  unseen-s1:
    kind: accuracy
    title: "An unseen family: R"
    families: [R]
    contest: [s1-vanilla, s1-blended, s1-noisy]
  noise-s1:
    kind: accuracy
    title: Flipped labels
    flips: [0, 0.1, 0.2, 0.3]
    contexts: 200
  length-s1:
    kind: context_length
    title: Learning within a context
    about: This is not in the paper. R is the unseen family.
    families: [LC, CC, R]
    contexts: 200
    queries: 50
  ambiguity:
    kind: ambiguity
    title: Ambiguous contexts
    runs: [s1-vanilla, s1-blended]
  mixture:
    kind: mixture
    title: "Figure 5: contexts that mix LC and CC"
    about: >-
      Target: over 60% on both functions. LC or CC: under 60% on the other one, and over 20
      percentage points ahead of it. The paper finds over 40% of the contexts in Target for the blended model.
    runs: [s1-vanilla, s1-blended]
    contexts: 200
  pictures:
    kind: picture
    title: "Figure 4: the blended model's predictions"
    runs: [s1-blended]
    families: [LC, CC, QC, R]

set:
  analyses.*.reference_contexts: 50
