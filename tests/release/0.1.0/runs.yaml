# What made runs/. Each is laid over `train` below, and was paused ten steps before its end.
train: {steps: 16, batch_size: 4, warmup_steps: 2, validations: 2, validation_contexts: 4, snapshots: 8, precision: fp32}

data:
  classes: &classes {dim: 2, points: 6}
  numbers: &numbers {kind: regression, dim: 2, points: 6}
  sums: &sums {kind: arithmetic, coefficients: [[0, 1, 3], [1, 2]], digits: 1, shots: 2, queries: 2, test: {coefficients: [[2], [1, 2]]}}
  words: &words {kind: arithmetic, coefficients: [[-1, 1], [1, 2]], digits: 2, shots: 2, notation: words}

runs:
  classes-tuned-paired: {data: *classes, model: {width: 8, layers: 3}}
  classes-tuned-interleaved: {data: *classes, model: {width: 8, layers: 2, layout: interleaved}}
  classes-tuned-shared: {data: *classes, model: {width: 8, layers: 2, layout: shared, positions: 9}}
  classes-gpt2-paired: {data: *classes, model: {kind: gpt2, width: 8, layers: 2, layout: paired}}
  classes-gpt2-interleaved: {seed: 3, data: *classes, model: {kind: gpt2, width: 8, layers: 2}}
  classes-gpt2-shared: {data: *classes, model: {kind: gpt2, width: 8, layers: 2, layout: shared}, train: {optimizer: adam}}
  classes-set: {data: *classes, model: {kind: set, width: 8, layers: 2}}

  numbers-tuned-paired: {data: *numbers, model: {width: 8, layers: 2}, train: {optimizer: adam, lr: 0.005}}
  numbers-tuned-interleaved: {data: *numbers, model: {width: 8, layers: 2, layout: interleaved, position_init: random}, train: {optimizer: adam, lr: 0.005}}
  numbers-tuned-shared: {data: *numbers, model: {width: 8, layers: 2, layout: shared}, train: {optimizer: adam, lr: 0.005, micro_batch_size: 3}}
  numbers-gpt2-paired: {data: *numbers, model: {kind: gpt2, width: 8, layers: 2, layout: paired}, train: {optimizer: adam}}
  numbers-gpt2-interleaved: {data: *numbers, model: {kind: gpt2, width: 8, layers: 2}, train: {recipe: usual}}
  numbers-gpt2-shared: {data: *numbers, model: {kind: gpt2, width: 8, layers: 2, layout: shared}}
  numbers-set: {data: *numbers, model: {kind: set, width: 8, layers: 2}, train: {optimizer: adam}}

  sums-encoder-examples: {data: *sums, model: {width: 8, layers: 2, heads: 2}}
  sums-encoder-columns: {data: *sums, model: {width: 8, layers: 2, heads: 2, layout: columns}, train: {optimizer: adam}}
  sums-encoder-symbols: {data: *sums, model: {width: 8, layers: 2, heads: 2, layout: symbols}}
  sums-decoder-columns: {data: *sums, model: {kind: decoder, width: 8, layers: 2, heads: 2}}
  sums-decoder-symbols: {data: *sums, model: {kind: decoder, width: 8, layers: 2, heads: 2, layout: symbols}, train: {optimizer: adam}}
  words-encoder-examples: {data: *words, model: {width: 8, layers: 2, heads: 2}, train: {optimizer: adam}}
  words-decoder-symbols: {data: *words, model: {kind: decoder, width: 8, layers: 2, heads: 2, layout: symbols}}
  sums-hf: {data: *sums, model: {kind: hf, name: t5}, train: {lr: 0.001}}

  classes-plugin: {plugins: [plugin.py], data: {families: [ball, LC], dim: 2, points: 6}, model: {kind: running_mean}}
  numbers-plugin: {plugins: [plugin.py], data: {kind: regression, families: [wave], dim: 2, points: 6}, model: {kind: running_mean, options: {width: 32}}, train: {optimizer: muon}}
