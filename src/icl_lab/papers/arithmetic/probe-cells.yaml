extends: published.yaml
title: Table 3 at the paper's size of probe
about: >-
  The 128-wide encoder-decoders of probes.yaml at each number of shots, on one-digit operands.
profile: wide

base:
  data:
    kind: arithmetic
    digits: 1
    queries: 4
    test: {coefficients: [[5], &all [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]]}
  model: {width: 128}
  train: {steps: 3000, validations: 3}

runs:
  train1-1shot: {data: {shots: 1, <<: &train1 {coefficients: [*all, *all], test: {held_out: false}}}}
  train1-2shot: {data: {shots: 2, <<: *train1}}
  train1-4shot: {data: {shots: 4, <<: *train1}}
  train1-8shot: {data: {shots: 8, <<: *train1}}
  train2-1shot: {data: {shots: 1, coefficients: &train2 [&no5 [0, 1, 2, 3, 4, 6, 7, 8, 9], *all]}}
  train2-2shot: {data: {shots: 2, coefficients: *train2}}
  train2-4shot: {data: {shots: 4, coefficients: *train2}}
  train2-8shot: {data: {shots: 8, coefficients: *train2}}
  train3-1shot: {data: {shots: 1, coefficients: &train3 [*no5, *no5]}}
  train3-2shot: {data: {shots: 2, coefficients: *train3}}
  train3-4shot: {data: {shots: 4, coefficients: *train3}}
  train3-8shot: {data: {shots: 8, coefficients: *train3}}

analyses:
  exact_match:
    kind: exact_match
    title: Exact match of the generated answer
  probe:
    kind: probe
    title: "Figure 5: what the probe reads"
    over: {coefficients: [*all, *all]}
    contexts: 100000
    references: [ceiling]
    shuffled: false
