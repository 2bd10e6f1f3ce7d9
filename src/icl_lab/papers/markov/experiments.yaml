# The runs, tests and claims. Each profile extends this file, and gives the sizes.
title: Markov chains in context
about: >-
  After Edelman et al. (2024), a small model passes from unigram to bigram statistics. After Park et
  al. (2024), a model that trains on a finite pool of chains either retrieves one or infers a new one.
names: {pool-4: 4 chains, pool-16: 16 chains, pool-32: 32 chains, pool-256: 256 chains}

base:
  data: {kind: markov}

runs:
  small:  # attention alone, with Edelman et al.'s optimiser and without their dropout
    data: {start: stationary}
    model: {width: 16, heads: 1, mlp: none, position_encoding: relative}
    train: {recipe: usual, lr: 5e-4, weight_decay: 0.1, snapshots: 20}
  tuned: {model: {conv: 3}}
  plain: {}  # without a convolution, so that heads must find the previous token
  pool-4: {data: {states: 6, pool: 4}}
  pool-16: {data: {states: 6, pool: 16}}
  pool-32: {data: {states: 6, pool: 32}}
  pool-256: {data: {states: 6, pool: 256}}

analyses:
  stages:
    kind: strategies
    title: From unigrams to bigrams
    runs: [small, plain, tuned]
    contexts: 1000
  score:
    kind: context_length
    title: Against the Bayes predictor
    runs: [tuned, plain]
    references: [ceiling, unigram, uniform]
  induction:
    kind: induction
    title: Previous-token and induction heads
    runs: [small, plain]
  attention:
    kind: attention
    title: Attention on one sequence
    runs: [small, plain]
    one_prompt: true
    points: 19
  pools:
    kind: strategies
    title: Retrieval against inference
    runs: [pool-*]
    contexts: 500
