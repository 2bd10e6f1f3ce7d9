# The two-shot models of four-digit-cells.yaml never learned their training tasks, and so decide
# nothing. These are the same model on batches 16 times as large, so that they see half as many
# prompts as the paper's, counting its repeats. They were planned after those had been seen, and
# want a GPU.
extends: _four-digits.yaml
title: Two examples at four digits, with more training
profile: four-digits

sweep: {seed: [0, 1, 2]}

runs:
  train1-2shot:
    data: {shots: 2, coefficients: [&all [0, 1, 2, 3, 4, 5, 6, 7, 8, 9], *all], test: {held_out: false}}
    train: {batch_size: 256}

claims:  # the rule of claims.yaml
  A1:
    says: Two examples are enough to solve a task that the model trained on.
    variants:
      2 shots: {}
    where: {experiment: exact_match, metric: accuracy, split: validation}
    tests:
      accuracy minus the ceiling:
        {of: &model {predictor: train1-2shot}, minus: {predictor: ceiling, reference_for: train1-2shot}, above: -0.1}
      accuracy: {of: *model, above: 0.9}
