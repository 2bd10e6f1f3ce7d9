# The tests and the claims. Each profile extends this file, and sweeps the classes and the bursts.
title: In context against in weights
about: >-
  After Reddy (2023). A model can answer its training prompts by copying a label from the context,
  or by knowing each class's label. New classes test the first, and an absent class the second.

base:
  data: {kind: items}
  model: {heads: 1, mlp: none}
  train: {batch_size: 64}

analyses:
  accuracy: {kind: strategies, title: The two strategies over training, contexts: 500}
  induction: {kind: induction, title: The induction head over training}

# Each profile's variants give the fewest classes, the most, and the last step.
claims:
  # With `burst: 1` the context still has one item of the query's class. The variant without any
  # such item, and its runs, were added after the first one's result was seen.
  I1:
    says: Few classes without bursts are learned in the weights.
    where: {experiment: accuracy, metric: accuracy, step: "{last}", predictor: "{run}"}
    tests:
      accuracy on an absent class: {of: {split: absent class}, above: 0.8}
      accuracy on new classes: {of: {split: new classes}, below: 0.3}

  I2:
    says: Many classes in bursts are learned in context.
    where: {experiment: accuracy, metric: accuracy, step: "{last}", predictor: "classes={many} burst=4"}
    tests:
      accuracy on new classes: {of: {split: new classes}, above: 0.8}
      accuracy on an absent class: {of: {split: absent class}, below: 0.2}
    controls:
      accuracy on new classes, with few classes:
        {of: {split: new classes, predictor: "classes={few} burst=4"}}

  I3:
    says: In-context learning comes with an induction head.
    where: {experiment: induction, metric: induction_score, step: "{last}"}
    tests:
      the top head's induction score minus chance:
        where: {predictor: "classes={many} burst=4"}
        of: &top {group: top induction head}
        minus: {group: chance}
        above: 0.3
    controls:
      the same with few classes and no bursts:
        {where: {predictor: "classes={few} burst=1"}, of: *top, minus: {group: chance}}
