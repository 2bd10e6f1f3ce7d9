# The paper's claims, each with the rule that judges it. All margins are fractions.
# `tests` decide a verdict. `controls` stand beside it, and decide nothing.
# A `headline` is the paper as written, under its own conditions as far as we have them.
extends: published.yaml

claims:
  A1:
    says: Two examples are enough to solve a task that the model trained on.
    headline: 2 shots
    variants:
      2 shots: {model: train1-2shot}
      4 shots: {model: train1-4shot}
      8 shots: {model: train1-8shot}
    where: {experiment: exact_match, metric: accuracy, split: validation}
    tests:
      accuracy minus the ceiling:
        {of: &model {predictor: "{model}"}, minus: {predictor: ceiling, reference_for: "{model}"}, above: -0.1}
      accuracy: {of: *model, above: 0.9}
    controls:
      the ceiling: {of: {predictor: ceiling, reference_for: train1-*}, each: reference_for}

  A2:
    says: An unseen a = 5 is solved because the model trained on b = 5.
    variants:
      4 shots: {}
    where: {experiment: exact_match, metric: accuracy, split: test}
    tests:
      # train2 has more tasks than train3. no7 has as many, so that only b = 5 sets the two apart.
      81 tasks with b = 5, minus 81 without:
        {of: &no7 {predictor: no7-4shot}, minus: {predictor: train3-4shot}, above: 0.1}
      81 tasks with b = 5, minus their selector:
        {of: *no7, minus: {predictor: selector, reference_for: no7-4shot}, above: 0.1}
    controls:
      train2's accuracy on a = 5: {of: &train2 {predictor: train2-4shot}}
      train2 minus train3: {of: *train2, minus: {predictor: train3-4shot}}
      train2's 90 tasks, minus 81 with b = 5: {of: *train2, minus: *no7}

  A3:
    says: A model that saw 5 as neither coefficient fails on a = 5.
    headline: 5, between seen values
    variants:
      5, between seen values: {model: train3-4shot}
      9, at the edge: {model: no9-4shot}
    tests:
      accuracy on that coefficient:
        {where: &test {experiment: exact_match, metric: accuracy, split: test}, of: *model, below: 0.5}
    controls:
      accuracy minus the selector:
        {where: *test, of: *model, minus: {predictor: selector, reference_for: "{model}"}}
      contexts whose answers fit:
        {where: {experiment: mistakes, metric: share_of_contexts}, of: *model, each: category}

  A4:
    says: An unseen task can still be read from inside the model.
    headline: train3, 4 shots
    variants:
      train2, 4 shots: {model: train2-4shot}
      train3, 4 shots: {model: train3-4shot}
    where: {experiment: probe-controls, metric: probe_accuracy, split: held out}
    tests:
      the probe's accuracy on held-out tasks: {of: *model, above: 0.5}
      the probe's lead over a random network's:
        {of: *model, minus: &random {predictor: random_weights, reference_for: "{model}"}, above: 0.1}
      the probe's lead over the raw prompt's:
        {of: *model, minus: {predictor: raw_prompt, reference_for: "{model}"}, above: 0.1}
      the probe's lead over shuffled labels:
        {of: *model, minus: {predictor: "{model}", metric: shuffled_accuracy}, above: 0.1}
    controls:
      a regression fitted on seen tasks reads the held-out a: {where: &line {metric: regression_accuracy}, of: *model}
      the regression's lead over a random network's: {where: *line, of: *model, minus: *random}
      the answer follows a held-out task's EOS state, patched in:
        {where: {experiment: patching, metric: follows_donor, tokens: eos}, of: *model, each: layer}

  A5:
    says: More training tasks give better accuracy on unseen ones.
    headline: the paper's sets
    variants:
      the paper's sets: {set: tasks, split: test}
      the paper's sets, where b was seen: {set: tasks, split: familiar test}
      random sets with every b: {set: random, split: test}
    where: {experiment: exact_match, metric: accuracy, split: "{split}"}
    tests:
      90 tasks minus 30: {of: {predictor: tasks90}, minus: {predictor: "{set}30"}, above: 0.05}
      42 tasks minus 30: {of: {predictor: "{set}42"}, minus: {predictor: "{set}30"}, above: -0.05}
      56 tasks minus 42: {of: {predictor: "{set}56"}, minus: {predictor: "{set}42"}, above: -0.05}
      90 tasks minus 56: {of: {predictor: tasks90}, minus: {predictor: "{set}56"}, above: -0.05}

  A6:
    says: One example is too few to identify (a, b).
    variants:
      4 digits: {}
    where: {experiment: identifiability, predictor: ceiling}
    tests:
      prompts in which one demonstration leaves a single task:
        {of: {metric: one_task_left, shots: 1}, below: 0.5}
    controls:
      the likeliest task is the true one: {of: {metric: task_named}, each: shots}
