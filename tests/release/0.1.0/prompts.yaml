# What made prompts/: run files, but for their `train.batch_size` of 4.
classes-defaults: {}
classes-every-family: {seed: 5, data: {families: [LC, CC, QC, R, GQ], weights: [1, 2, 1, 1, 3], points: 8}}
classes-blended: {data: {families: [QC, R, GQ], regime: blended, points: 8}}
classes-concentration: {data: {regime: blended, blend_concentration: 0.5, points: 8}}
classes-noisy: {data: {regime: noisy, noise: 0.4, noisy_share: 0.6, points: 8}}
classes-plugin: {plugins: [plugin.py], data: {families: [ball, wave, LC], regime: blended, points: 8}}
numbers-defaults: {data: {kind: regression}}
numbers-every-family: {data: {kind: regression, families: [linear, sparse, sign, quadratic, relu, tree], dim: 4, points: 5, sparsity: 2, hidden: 6, depth: 2}}
numbers-noise: {data: {kind: regression, dim: 3, points: 5, scale: 2, noise: 0.5, renormalise: true}}
numbers-pool: {data: {kind: regression, dim: 3, points: 5, pool: 3}}
numbers-examples: {data: {kind: regression, dim: 3, points: 5, examples: 6}}
numbers-ramps: {data: {kind: regression, dim: 4, points: 7, dim_ramp: {start: 2, every: 3}, points_ramp: {start: 3, by: 2, every: 3}}}
numbers-plugin: {plugins: [plugin.py], data: {kind: regression, families: [ball, wave], dim: 3, points: 5}}
sums-defaults: {data: {kind: arithmetic}}
sums-digits: {data: {kind: arithmetic, tasks: [[1, 2, 3], [-2, 0, 5]], digits: 3, operands: uniform, notation: digits, queries: 2}}
sums-words: {data: {kind: arithmetic, digits: 2, modulus: 29, notation: words}}
sums-curriculum: {data: {kind: arithmetic, curriculum_steps: 6}}
sums-examples: {data: {kind: arithmetic, examples: 10}}
