# A question about each paper's models, put to those that ship with the lab. Nothing trains.
title: Two questions about circuits
about: >-
  Do LC and CC share their important heads only because those heads embed the input? And where does
  a model of z = ax + by lose a coefficient that it never trained on? docs/circuits.md has the answers.
names: {set-vanilla: "set, vanilla", set-blended: "set, blended"}

trained:
  set-vanilla: trained:blended/vanilla
  set-blended: trained:blended/blended
  train2: trained:arithmetic/train2
  train3: trained:arithmetic/train3

analyses:
  zeroed:
    kind: heads
    title: "LC and CC: which heads does the model need?"
    runs: &classifiers ["*-vanilla", "*-blended"]
    contexts: 50
    queries: 20
    top: []
    correlate: true
  patched:
    kind: head_patching
    title: "LC and CC: which heads carry the function?"
    runs: *classifiers
    contexts: 50
  direct:
    kind: path_patching
    title: "LC and CC: which heads write the answer, through no other head?"
    runs: *classifiers
    contexts: 50

  probe:
    kind: probe
    title: "Arithmetic: at which layers can the task be read?"
    about: The probe names one of 20 tasks. With b at 3 or 7, both models hold out the same two, where a = 5.
    runs: &arithmetic [train2, train3]
    over: {coefficients: [[0, 1, 2, 3, 4, 5, 6, 7, 8, 9], [3, 7]]}
    contexts: 4000
    layers: []
    shuffled: false
    references: [ceiling]
  sums-patched:
    kind: head_patching
    title: "Arithmetic: which heads carry the task?"
    runs: *arithmetic
  lens:
    kind: logit_lens
    title: "Arithmetic: at which layer does the answer appear?"
    runs: *arithmetic
    contexts: 100
    queries: 1
