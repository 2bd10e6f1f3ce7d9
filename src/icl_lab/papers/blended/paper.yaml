# The published settings. They need a GPU. The paper gives no width or depth: these are assumed.
extends: experiments.yaml
profile: paper

base:
  model: {kind: gpt2, width: 256, layers: 8, heads: 8}
  train: {recipe: usual, steps: 300000, validations: 100, checkpoint_seconds: 300}

set:
  analyses.*.contexts: 1000
  analyses.*.queries: 2000
  analyses.ambiguity.contexts: 100
