# The test and the claims. Each profile extends this file, and sweeps the mixers and sizes.
title: Associative recall, by mixer
about: >-
  After Arora et al. (2023). Each model trains on several numbers of pairs, and is tested on each.
  Softmax attention keeps every token. The other mixers keep a state of fixed size, which grows
  with the width.

base:
  data: {kind: recall}
  model: {heads: 1, conv: 3, mlp: none, position_encoding: none}

analyses:
  capacity: {kind: capacity, title: Accuracy against the number of pairs}

# Each profile's variants give the narrowest width and the most pairs.
claims:
  R1:
    says: Softmax attention recalls at every size shown.
    where: {experiment: capacity, metric: accuracy}
    tests:
      its accuracy:
        of: {model.mixer: softmax}
        each: [predictor, pairs]
        above: 0.99

  R2:
    says: With a small state and many pairs, each mixer of fixed state fails.
    where: {experiment: capacity, metric: accuracy, pairs: "{pairs}", model.width: "{width}"}
    tests:
      its accuracy:
        of: {model.mixer: [linear, mamba2, delta, gated_delta, lstm, gru]}
        each: predictor
        below: 0.9
    controls:
      softmax at that size: {of: {model.mixer: softmax}, each: predictor}

  # Written after the demo profile had shown that lstm and gru do not learn the task at all, which
  # leaves R2 open, and before the cpu profile ran.
  R3:
    says: A small matrix state recalls few pairs, and fails on many.
    where:
      experiment: capacity
      metric: accuracy
      model.width: "{width}"
      model.mixer: [linear, mamba2, delta, gated_delta]
    tests:
      its accuracy on 4 pairs: {of: {pairs: 4}, each: predictor, above: 0.9}
      its accuracy on the most pairs: {of: {pairs: "{pairs}"}, each: predictor, below: 0.9}
