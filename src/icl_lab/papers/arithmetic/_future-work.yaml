# What the studies of the paper's future work share. They extend this file.
base:
  data:
    kind: arithmetic
    coefficients: [[0, 1, 2, 3, 4, 6, 7, 8, 9], &all [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]]
    digits: 1
    shots: 4
    queries: 4
    test: {coefficients: [[5], *all]}
  train: {steps: 3000}

analyses:
  exact_match:
    kind: exact_match
    title: Exact match of the generated answer
  task_map:
    kind: task_map
    title: Accuracy task by task
