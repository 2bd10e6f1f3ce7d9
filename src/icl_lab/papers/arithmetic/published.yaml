# What the paper reports, and the tables that put our results beside it.
title: In-context learning of unseen arithmetic tasks
about: >-
  A model sees a few examples (shots) of z = ax + by and answers one more. A task is a pair (a, b)
  of digits, and is never shown. Every test prompt has a = 5. train1 trains on all 100 tasks;
  train2 never on a = 5, but on b = 5; train3 on no coefficient of 5 at all.

paper:
  citation: >-
    Ryoma Shinto, Masashi Takeshita, Rafal Rzepka and Toshihiko Itoh, "To What Extent Can
    In-Context Learning Solve Unseen Tasks?"
  published: published.csv
  stated:
    model.kind: hf
    data.digits: 4
    train.steps: 250000
    model.name: google/byt5-base
    data.examples: 200000
    data.queries: 1
    data.notation: cipher
    train.optimizer: adam
    train.lr: 0.0001
    train.batch_size: 64
    train.keep: best
    analyses.exact_match.contexts: 1000
    analyses.probe.contexts: 100000
  assumed:
    data.operands: by_length
    train.weight_decay: 0.01
    train.warmup_steps: 0
    train.decay_share: 0
    train.validation_contexts: 1000
  flags:
    "arithmetic.*.train3.8shot": The published model never learned its training tasks (section 4.1).
  notes:
    - Pretrained models read each digit as a symbol, by the cipher of Appendix A.1. The symbolic example in section 3.1.1 is garbled.
    - An operand's length is uniform, and then its value is uniform at that length.
    - >-
      The weights are those of least loss on 1,000 validation prompts. Test accuracy is recorded
      during training and never chooses them. The tables use fresh prompts.
    - >-
      Section 3.1.2 says that train3 never shows the token for 5. It does, inside x, y and z. Only
      the coefficient is unseen.

tables:
  table2:
    title: "Table 2: exact match on the test tasks, a = 5"
    about: The ceiling is the best possible score, which takes knowing that a is 5.
    cell: "arithmetic.table2.{row}.{column}"
    where: {experiment: exact_match, split: test}
    rows:
      train1: {label: "train1: all tasks", where: {predictor: train1-*, metric: accuracy}}
      train2: {label: "train2: a ≠ 5", where: {predictor: train2-*, metric: accuracy}}
      train3: {label: "train3: a, b ≠ 5", where: {predictor: train3-*, metric: accuracy}}
    columns: &shots
      0shot: {label: 0 shots, where: {predictor: "*-0shot"}}
      1shot: {label: 1 shot, where: {predictor: "*-1shot"}}
      2shot: {label: 2 shots, where: {predictor: "*-2shot"}}
      4shot: {label: 4 shots, where: {predictor: "*-4shot"}}
      8shot: {label: 8 shots, where: {predictor: "*-8shot"}}

  table2-validation:
    title: "Beside Table 2: exact match on each model's own training tasks"
    about: Where the shots fit several tasks, no model could score 100.
    where: {experiment: exact_match, split: validation}
    rows:
      train1: {where: {predictor: train1-*, metric: accuracy}}
      train2: {where: {predictor: train2-*, metric: accuracy}}
      train3: {where: {predictor: train3-*, metric: accuracy}}
    columns: *shots

  table3:
    title: "Table 3: how often a linear probe at EOS names the task"
    about: The probe is fitted and scored on all 100 tasks. Guessing scores 1.
    cell: "arithmetic.table3.{row}.{column}"
    where: {experiment: probe, metric: probe_accuracy, split: all}
    rows:
      train1: {where: {predictor: train1-*}}
      train2: {where: {predictor: train2-*}}
      train3: {where: {predictor: train3-*}}
    columns: *shots

  table4:
    title: "Table 4: exact match by the number of training tasks, at 4 shots"
    about: None of these trains on a = 5. The 90 tasks are train2.
    cell: "arithmetic.table4.{row}.{column}"
    where: {experiment: exact_match, metric: accuracy}
    rows:
      tasks30: {label: 30 tasks, where: {predictor: tasks30}}
      tasks42: {label: 42 tasks, where: {predictor: tasks42}}
      tasks56: {label: 56 tasks, where: {predictor: tasks56}}
      tasks90: {label: 90 tasks, where: {predictor: tasks90}}
      random30: {label: 30 at random, where: {predictor: random30}}
      random42: {label: 42 at random, where: {predictor: random42}}
      random56: {label: 56 at random, where: {predictor: random56}}
    columns:
      4shot: {label: "test, a = 5", where: {split: test}}
      familiar: {label: where b was seen, where: {split: familiar test}}
      validation: {where: {split: validation}}
