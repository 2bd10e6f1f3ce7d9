# Every table and figure, on small models with the tuned recipe.
extends: experiments.yaml
profile: cpu

base:
  train: {steps: 2000}

runs:
  heads-vanilla-4x4: &shorter {train: {steps: 600, validations: 6}}
  heads-vanilla-8x4: *shorter
  heads-vanilla-8x8: *shorter
  heads-blended-4x4: *shorter
  heads-blended-8x4: *shorter
  heads-blended-8x8: *shorter
  heads-dirichlet-4x4: *shorter

set:
  analyses.context_length.contexts: 200
  analyses.context_length.reference_contexts: 100  # each is sampled at every length
