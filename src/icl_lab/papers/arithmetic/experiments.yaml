# Every model and experiment of the paper. A profile extends this file with its sizes.
extends: claims.yaml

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

  # Controls. As many tasks as train3, but with b = 5; and with 9 held out in place of 5.
  no7-4shot: {data: {coefficients: [*no5, [0, 1, 2, 3, 4, 5, 6, 8, 9]]}}
  no9-4shot:
    data: {coefficients: [&no9 [0, 1, 2, 3, 4, 5, 6, 7, 8], *no9], test: {coefficients: [[9], *all]}}

  # Drawn once, at random, from the sets of their size that have every b and every a but 5.
  random30:
    data:
      tasks: [
        [0, 5], [0, 9], [1, 2], [1, 7], [1, 8], [2, 0], [2, 7], [3, 2], [3, 3], [3, 6], [3, 8],
        [3, 9], [4, 2], [4, 5], [4, 9], [6, 1], [6, 3], [7, 0], [7, 1], [7, 2], [7, 4], [7, 5],
        [7, 8], [7, 9], [8, 1], [8, 3], [8, 4], [8, 6], [8, 8], [9, 0]]
  random42:
    data:
      tasks: [
        [0, 0], [0, 1], [0, 6], [0, 7], [0, 8], [1, 0], [1, 1], [1, 3], [1, 8], [1, 9], [2, 1],
        [2, 4], [2, 6], [2, 8], [3, 0], [3, 1], [3, 3], [3, 4], [3, 5], [3, 7], [3, 8], [4, 0],
        [4, 1], [4, 2], [4, 5], [6, 1], [6, 2], [6, 6], [6, 7], [7, 0], [7, 1], [7, 2], [7, 3],
        [7, 6], [7, 8], [8, 0], [8, 8], [8, 9], [9, 1], [9, 2], [9, 5], [9, 7]]
  random56:
    data:
      tasks: [
        [0, 1], [0, 3], [0, 4], [0, 5], [0, 6], [0, 7], [0, 8], [1, 0], [1, 1], [1, 2], [1, 4],
        [1, 5], [1, 6], [1, 7], [1, 9], [2, 0], [2, 1], [2, 2], [2, 3], [2, 4], [2, 7], [2, 8],
        [3, 0], [3, 1], [3, 3], [3, 5], [3, 6], [3, 7], [3, 9], [4, 0], [4, 1], [4, 2], [4, 4],
        [4, 6], [4, 9], [6, 0], [6, 3], [6, 5], [6, 6], [6, 9], [7, 0], [7, 1], [7, 2], [7, 4],
        [7, 7], [7, 8], [7, 9], [8, 3], [8, 6], [8, 7], [8, 8], [9, 0], [9, 1], [9, 2], [9, 4],
        [9, 7]]

repeat: [train1-2shot, train1-8shot, "*-4shot", tasks*, random*]

curves:
  "Figure 3: train1": [train1-*]
  "Figure 3: train2": [train2-*]
  "Figure 3: train3": [train3-*]
  "Figure 4: the number of training tasks": [tasks*]
  Controls: [no7-*, no9-*, random*]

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
    references: [ceiling]
    shuffled: false

  probe-controls:
    kind: probe
    title: The probe beside its controls
    about: >-
      This is not in the paper. Held-out tasks are scored apart. "random weights" is the same network
      before training, with random weights where it starts at zero. For a fine-tuned model, that is
      the pretrained one.
    runs: [train2-4shot, train3-4shot]
    references: [ceiling, random_weights, raw_prompt]
    over: *every_task

  probe-layers:
    kind: probe
    title: Where the task can be read
    about: This is not in the paper.
    runs: [train3-4shot]
    over: *every_task
    layers: []
    states: [eos, mean]
    references: [ceiling]
    shuffled: false

  patching:
    kind: patching
    title: Does the answer come from the state that the probe reads?
    about: This is not in the paper.
    runs: [train2-4shot, train3-4shot]

  mistakes:
    kind: mistakes
    title: Which task the wrong answers fit
    about: This is not in the paper.
    runs: [train2-4shot, train3-4shot, no9-4shot]

  identifiability:
    kind: identifiability
    title: How many demonstrations identify a task
    about: By enumeration of all 100 tasks, always at the paper's four digits.
    runs: [train1-1shot]
