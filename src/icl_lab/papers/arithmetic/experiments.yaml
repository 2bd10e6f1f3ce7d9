# Every model and experiment of the paper. A profile extends this file with its sizes.
extends: published.yaml

base:
  data:
    kind: arithmetic
    shots: 4
    test: {coefficients: [[5], &all [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]]}

runs:
  train1-0shot: {data: {shots: 0, coefficients: [*all, *all], test: {held_out: false}}}
  train1-1shot: {data: {shots: 1, coefficients: [*all, *all], test: {held_out: false}}}
  train1-2shot: {data: {shots: 2, coefficients: [*all, *all], test: {held_out: false}}}
  train1-4shot: {data: {shots: 4, coefficients: [*all, *all], test: {held_out: false}}}
  train1-8shot: {data: {shots: 8, coefficients: [*all, *all], test: {held_out: false}}}

  train2-0shot: {data: {shots: 0, coefficients: [&no5 [0, 1, 2, 3, 4, 6, 7, 8, 9], *all]}}
  train2-1shot: {data: {shots: 1, coefficients: [*no5, *all]}}
  train2-2shot: {data: {shots: 2, coefficients: [*no5, *all]}}
  train2-4shot: {data: {shots: 4, coefficients: [*no5, *all]}}
  train2-8shot: {data: {shots: 8, coefficients: [*no5, *all]}}

  train3-0shot: {data: {shots: 0, coefficients: [*no5, *no5]}}
  train3-1shot: {data: {shots: 1, coefficients: [*no5, *no5]}}
  train3-2shot: {data: {shots: 2, coefficients: [*no5, *no5]}}
  train3-4shot: {data: {shots: 4, coefficients: [*no5, *no5]}}
  train3-8shot: {data: {shots: 8, coefficients: [*no5, *no5]}}

  tasks30: {data: {coefficients: [[0, 1, 2, 3, 4], [0, 1, 2, 3, 4, 5]]}}
  tasks42: {data: {coefficients: [[0, 1, 2, 3, 4, 6], [0, 1, 2, 3, 4, 5, 6]]}}
  tasks56: {data: {coefficients: [[0, 1, 2, 3, 4, 6, 7], [0, 1, 2, 3, 4, 5, 6, 7]]}}
  tasks90: {data: {coefficients: [*no5, *all]}}  # the same model as train2-4shot

repeat: ["*-1shot", "*-2shot", "*-4shot", tasks*]

curves:
  "Figure 3: train1": [train1-*]
  "Figure 3: train2": [train2-*]
  "Figure 3: train3": [train3-*]
  "Figure 4: the number of training tasks": [tasks*]

analyses:
  exact_match:
    kind: exact_match
    title: Exact match of the generated answer

  task_map:
    kind: task_map
    title: Accuracy task by task
    about: This is not in the paper.
    runs: ["*-4shot", tasks30, tasks42, tasks56]
    over: &every_task {coefficients: [*all, *all]}

  probe:
    kind: probe
    title: "Figure 5: what the probe reads"
    runs: [train*]
    over: *every_task

  probe-layers:
    kind: probe
    title: Where the task can be read
    about: This is not in the paper.
    runs: [train3-4shot]
    over: *every_task
    layers: []
    states: [eos, mean]
