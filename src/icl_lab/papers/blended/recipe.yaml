title: What each part of the recipe adds
about: >-
  Setting 1, vanilla. Each run builds on the one before, and all see 25,600 prompts. The tuned
  blocks start from sinusoidal positions, and the set model has a width and a recipe of its own.

base:
  data: {kind: functions, families: [LC, CC]}
  train: {validations: 2}

runs:
  usual:
    model: &gpt2 {kind: gpt2}
    train: {recipe: usual, lr: 3e-3, steps: 400, precision: auto}
  schedule:  # with it come clipping and weight decay
    model: *gpt2
    train: {optimizer: adam, batch_size: 64, steps: 400}
  muon:
    model: *gpt2
    train: {batch_size: 64, steps: 400}
  blocks:
    model: {layout: interleaved}
    train: {batch_size: 64, steps: 400}
  batch:
    model: {layout: interleaved}
    train: {steps: 800}
  paired:
    train: {steps: 800}
  set:
    model: {kind: set, query_share: 0.4}
    train: {steps: 1600}

analyses:
  accuracy: {kind: accuracy, title: Accuracy on the training families, references: [ceiling, majority]}
