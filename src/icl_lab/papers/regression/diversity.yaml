title: Task diversity
about: >-
  Each model trains on a finite pool of noisy linear functions. Its ideal learner is the pool's own
  Bayes predictor, which knows only those functions; ridge is the Bayes predictor of all of them.
  As the pool grows, when does a model leave the first for the second? New tasks tell them apart.

base:
  data: {kind: regression, families: [linear], dim: 5, points: 11, noise: 0.5}
  model: {heads: 4}
  train: {steps: 2000, batch_size: 64, muon_lr: 0.01}

sweep:
  data.pool: [4, 16, 64, 256, 1024, 4096]

analyses:
  diversity:
    kind: error
    title: On the pool's own tasks, and on new ones
    shifts: [none, new_tasks]
    references: [ideal, ridge, zero]
    reference_contexts: 1000
  strategies:
    kind: strategies
    title: Which reference each model is nearest, over training
