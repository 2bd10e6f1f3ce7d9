base:
  data: {points: 8}
  model: {width: 8, layers: 2}
  train: {steps: 30, batch_size: 8, lr: 0.02, warmup_steps: 0, validations: 2, validation_contexts: 4, snapshots: 2, precision: fp32}
runs:
  plain: {}
  blended: {data: {regime: blended}, model: {layout: interleaved}}
  unordered: {model: {kind: set}}
analyses:
  accuracy: {kind: accuracy, runs: [plain, blended], contexts: 27, queries: 5, reference_contexts: 3, families: [R], flips: [0, 0.2], mix: [plain, blended], contest: [plain, blended]}
  baselines: {kind: accuracy, runs: [unordered], contexts: 3, queries: 5, families: [LC], references: [ideal, knn, logistic, kernel, tree], other_assumed_noise: [0.1]}
  context_length: {kind: context_length, runs: [plain], contexts: 27, queries: 5, reference_contexts: 3, families: [LC], lengths: [0, 7], longer: [10]}
  over_training: {kind: over_training, runs: [plain], contexts: 27, queries: 5, reference_contexts: 3, families: [CC]}
  labels: {kind: labels, runs: [plain], contexts: 27, queries: 5, reference_contexts: 3, families: [LC]}
  ambiguity: {kind: ambiguity, runs: [plain], contexts: 27, queries: 5, reference_contexts: 3, replaced: [0, 2]}
  mixture: {kind: mixture, runs: [plain], contexts: 27, queries: 9, reference_contexts: 3}
  agreement: {kind: agreement, runs: [plain], contexts: 27, queries: 9, reference_contexts: 3}
  heads: {kind: heads, runs: [plain], contexts: 27, queries: 9, top: [2]}
  mean_heads: {kind: heads, runs: [unordered], contexts: 4, queries: 9, top: [2], ablation: mean}
  head_groups: {kind: head_groups, runs: [plain], contexts: 27, queries: 9, size: 2, groups: {first: [[0, 0], [0, 1]]}}
  picture: {kind: picture, runs: [plain], queries: 100, families: [LC]}
  patching: {kind: patching, runs: [plain, unordered], contexts: 27}
  attention: {kind: attention, runs: [blended], contexts: 27, points: 2}
tables:
  unseen:
    where: {experiment: accuracy, metric: accuracy, family: R, flip: 0}
    rows: {plain: {where: {predictor: plain}}, blended: {where: {predictor: blended}}}
    columns: {R: {}}
claims:
  blending:
    says: Blending helps on an unseen family.
    where: {experiment: accuracy, metric: accuracy, family: R, flip: 0}
    tests: {gain: {of: {predictor: blended}, minus: {predictor: plain}, above: 0}}
