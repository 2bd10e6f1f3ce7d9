# The published scores of the models that ship with the lab.
title: The shipped models
names: {regression/linear: the trained transformer, knn: nearest examples, zero: always 0}

trained:
  - trained:blended/vanilla
  - trained:blended/blended
  - trained:arithmetic/train2
  - trained:arithmetic/train3
  - trained:regression/linear
  - trained:markov/two-states

analyses:
  classes:
    kind: accuracy
    title: Two classes, after 99 examples
    about: R is a family that neither model trained on.
    runs: [blended/*]
    families: [LC, CC, R]
    contexts: 300
    queries: 100
    references: [ceiling, ideal, majority]
  strategies:
    kind: strategies
    title: On R, does each model select a function that it knows?
    runs: [blended/*]
    families: [R]
    contexts: 100
    references: [ideal, selector, kernel]
  arithmetic:
    kind: exact_match
    title: Arithmetic on up to four digits, after 4 examples
    about: The test prompts have a = 5, which neither model trained on.
    runs: [arithmetic/*]
    references: [ceiling, ideal, blind]
  regression:
    kind: error
    title: Linear functions of 5 numbers
    runs: [regression/linear]
    references: [ceiling, knn, zero]
  chains:
    kind: context_length
    title: Markov chains of two states
    runs: [markov/two-states]
    references: [ceiling, unigram, uniform]
