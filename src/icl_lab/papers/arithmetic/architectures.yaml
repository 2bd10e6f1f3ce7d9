extends: _future-work.yaml
title: Decoder-only against encoder-decoder
about: >-
  Both train on the same prompts, with one-digit operands. The decoder has a loss on every z, and
  the encoder-decoder on the queries' alone. train2 never has a = 5, and train3 no coefficient of 5.

runs:
  encoder-decoder-train2: {}
  encoder-decoder-train3: {data: &train3 {coefficients: [&no5 [0, 1, 2, 3, 4, 6, 7, 8, 9], *no5]}}
  decoder-train2: {model: {kind: decoder}}
  decoder-train3: {model: {kind: decoder}, data: *train3}

analyses:
  probe:
    kind: probe
    title: Where the task can be read
    about: A decoder has no EOS. In its place stands the token that predicts the answer.
    runs: ["*-train2"]
    contexts: 5000
    layers: []
    references: [ceiling]
    shuffled: false
  patching:
    kind: patching
    title: Where the answer comes from
    runs: ["*-train2"]
  attention:
    kind: attention
    title: Where the heads look
    runs: ["*-train2"]
