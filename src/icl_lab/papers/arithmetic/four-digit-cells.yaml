extends: _four-digits.yaml
title: The rest of Tables 2 to 4, at the paper's four digits
profile: four-digits

runs:
  train1-1shot: {data: {shots: 1, <<: &train1 {coefficients: [&all [0, 1, 2, 3, 4, 5, 6, 7, 8, 9], *all], test: {held_out: false}}}}
  train1-2shot: {data: {shots: 2, <<: *train1}}
  train1-8shot: {data: {shots: 8, <<: *train1}}
  train2-1shot: {data: {shots: 1, coefficients: &train2 [&no5 [0, 1, 2, 3, 4, 6, 7, 8, 9], *all]}}
  train2-2shot: {data: {shots: 2, coefficients: *train2}}
  train2-8shot: {data: {shots: 8, coefficients: *train2}}
  train3-1shot: {data: {shots: 1, coefficients: &train3 [*no5, *no5]}}
  train3-2shot: {data: {shots: 2, coefficients: *train3}}
  train3-8shot: {data: {shots: 8, coefficients: *train3}}
  tasks30: {data: {coefficients: [[0, 1, 2, 3, 4], [0, 1, 2, 3, 4, 5]]}}
  tasks42: {data: {coefficients: [[0, 1, 2, 3, 4, 6], [0, 1, 2, 3, 4, 5, 6]]}}
  tasks56: {data: {coefficients: [[0, 1, 2, 3, 4, 6, 7], [0, 1, 2, 3, 4, 5, 6, 7]]}}
  tasks90: {data: {coefficients: *train2}}

curves:
  "Figure 3: train1": [train1-*]
  "Figure 3: train2": [train2-*]
  "Figure 3: train3": [train3-*]
  "Figure 4: the number of training tasks": [tasks*]

repeat: [train1-2shot, tasks*]

claims:  # the rules of claims.yaml
  A1:
    says: Two examples are enough to solve a task that the model trained on.
    variants:
      2 shots: {}
    where: {experiment: exact_match, metric: accuracy, split: validation}
    tests:
      accuracy minus the ceiling:
        {of: &model {predictor: train1-2shot}, minus: {predictor: ceiling, reference_for: train1-2shot}, above: -0.1}
      accuracy: {of: *model, above: 0.9}
  A5:
    says: More training tasks give better accuracy on unseen ones.
    variants:
      the paper's sets: {}
    where: {experiment: exact_match, metric: accuracy, split: test}
    tests:
      90 tasks minus 30: {of: {predictor: tasks90}, minus: {predictor: tasks30}, above: 0.05}
      42 tasks minus 30: {of: {predictor: tasks42}, minus: {predictor: tasks30}, above: -0.05}
      56 tasks minus 42: {of: {predictor: tasks56}, minus: {predictor: tasks42}, above: -0.05}
      90 tasks minus 56: {of: {predictor: tasks90}, minus: {predictor: tasks56}, above: -0.05}
