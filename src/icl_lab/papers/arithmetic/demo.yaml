# A first real result: a = 5 seen, held out, and with no 5 among the coefficients at all.
extends: published.yaml
profile: demo

base:
  data:
    kind: arithmetic
    digits: 1
    shots: 4
    queries: 4
    test: {coefficients: [[5], &all [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]]}
  train: {steps: 2000}

runs:
  train1-4shot: {data: {coefficients: [*all, *all], test: {held_out: false}}}
  train2-4shot: {data: {coefficients: [&no5 [0, 1, 2, 3, 4, 6, 7, 8, 9], *all]}}
  train3-4shot: {data: {coefficients: [*no5, *no5]}}

analyses:
  exact_match:
    kind: exact_match
    title: Exact match of the generated answer
  task_map:
    kind: task_map
    title: Accuracy task by task
    about: This is not in the paper.
    over: {coefficients: [*all, *all]}
