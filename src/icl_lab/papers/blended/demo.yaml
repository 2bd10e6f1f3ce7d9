# A first real result. Models that train in minutes rank vanilla and blended the wrong way round, so
# the comparisons are of the well-trained models that ship with the lab.
extends: published.yaml
profile: demo
names: {s1-vanilla: "vanilla, shipped", s1-blended: "blended, shipped", quick: "vanilla, trained here"}

trained:
  s1-vanilla: trained:blended/vanilla
  s1-blended: trained:blended/blended

runs:
  quick:
    data: {kind: functions, families: [LC, CC], dim: 3, points: 100}
    train: {steps: 1000, validations: 10}

analyses:
  seen:
    kind: accuracy
    title: Accuracy on the training families
  unseen-s1:
    kind: accuracy
    title: "An unseen family: R"
    families: [R]
    runs: [s1-*]
    contest: [s1-vanilla, s1-blended]
  noise-s1:
    kind: accuracy
    title: Flipped labels
    runs: [s1-*]
    flips: [0, 0.1, 0.2, 0.3]
    contexts: 200
  length-s1:
    kind: context_length
    title: Learning within a context
    about: This is not in the paper.
    runs: [quick]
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
