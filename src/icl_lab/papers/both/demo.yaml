# What `make demo` runs. Models that train in minutes rank vanilla and blended the wrong way round,
# so the comparisons are of the well-trained models that ship with the lab.
title: Two papers on in-context learning, in a few minutes
profile: demo
about: >-
  The arithmetic paper finds that a model of z = ax + by solves an unseen a = 5 only if it has
  trained on b = 5. The blended paper finds that mixing functions within a training prompt costs no
  accuracy, and helps on new functions and under noise. Here too, a = 5 is mostly solved with b = 5
  and mostly not without. Mixing helps on new functions and under heavy noise, but it does cost
  accuracy. The models marked "shipped" come with the
  lab, and are one seed each of the full studies. The two marked "trained here" were trained by this
  command. The README has each claim's verdict, over several seeds.

trained:
  vanilla: trained:blended/vanilla
  blended: trained:blended/blended
  train2: trained:arithmetic/train2
  train3: trained:arithmetic/train3

runs:
  linear:
    data: {kind: functions, families: [LC], points: 40}
    train: {steps: 1000, validations: 10}
  one-digit:
    data:
      kind: arithmetic
      digits: 1
      shots: 4
      queries: 4
      coefficients: [[0, 1, 2, 3, 4, 6, 7, 8, 9], &all [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]]
      test: {coefficients: [[5], *all]}
    train: {steps: 2000}

names:
  vanilla: vanilla, shipped
  blended: blended, shipped
  train2: with b = 5, shipped
  train3: without b = 5, shipped
  linear: LC alone, trained here
  one-digit: with b = 5, trained here

analyses:
  arithmetic:
    kind: exact_match
    title: "Arithmetic on up to four digits: the test has a = 5, which neither model trained on"
    runs: [train2, train3]
    references: [ceiling, selector, blind]
  classes:
    kind: accuracy
    title: "Two classes: both models trained on LC and CC, and neither on R"
    runs: &pair [vanilla, blended]
    families: [LC, CC, R]
    contexts: 300
    queries: 100
    references: &bounds [ceiling, majority]
    reference_contexts: 100
  noise:
    kind: accuracy
    title: Flipped labels in the prompt
    runs: *pair
    families: [LC]
    flips: [0, 0.1, 0.2, 0.3]
    contexts: 200
    queries: 100
    references: *bounds
    reference_contexts: 50
  learning:
    kind: context_length
    title: A model trained here learns a new linear rule from its prompt
    runs: [linear]
    contexts: 200
    queries: 50
    references: *bounds
    reference_contexts: 50
  one-digit-arithmetic:
    kind: exact_match
    title: A model trained here solves a = 5 on one-digit numbers
    runs: [one-digit]
    references: [ceiling, selector, blind]

tables:
  both:
    title: The shipped models, beside the papers' own
    cell: "{row}"
    where: {metric: accuracy}
    columns:
      score: {label: right answers}
    rows:
      arithmetic.table2.train2.4shot:
        {label: "Unseen a = 5, after training on b = 5", where: {predictor: train2, split: test}}
      arithmetic.table2.train3.4shot:
        {label: "Unseen a = 5, with no 5 in training", where: {predictor: train3, split: test}}
      blended.table2.vanilla.CC:
        {label: "Known functions (CC): vanilla", where: &known {experiment: classes, predictor: vanilla, family: CC}}
      blended.table2.blended.CC: {label: "Known functions (CC): blended", where: {<<: *known, predictor: blended}}
      blended.table4.setting1.vanilla: {label: "New functions (R): vanilla", where: {<<: *known, family: R}}
      blended.table4.setting1.blended:
        {label: "New functions (R): blended", where: {<<: *known, predictor: blended, family: R}}
      blended.table7.setting1-LC.vanilla-flip30:
        {label: "30% of labels flipped (LC): vanilla", where: &noisy {experiment: noise, predictor: vanilla, flip: 0.3}}
      blended.table7.setting1-LC.blended-flip30:
        {label: "30% of labels flipped (LC): blended", where: {<<: *noisy, predictor: blended}}

paper:
  citation: Table 2 of Shinto et al., and Tables 2, 4 and 7 of the anonymous paper on blended training.
  published:
    arithmetic.table2.train2.4shot: 0.825
    arithmetic.table2.train3.4shot: 0.066
    blended.table2.vanilla.CC: 0.9565
    blended.table2.blended.CC: 0.959
    blended.table4.setting1.vanilla: 0.8495
    blended.table4.setting1.blended: 0.8905
    blended.table7.setting1-LC.vanilla-flip30: 0.5
    blended.table7.setting1-LC.blended-flip30: 0.68
  stated: {model.kind: GPT-2 or ByT5, train.steps: 250000 or more}
