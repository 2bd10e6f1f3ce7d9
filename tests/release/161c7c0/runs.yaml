train: {steps: 6, batch_size: 4, warmup_steps: 0, precision: fp32, validations: 2, validation_contexts: 4, snapshots: 1}
runs:
  mixers:
    data: {kind: regression, dim: 2, points: 5}
    model: {width: 4, layers: 7, conv: 2, mlp_width: 4, mixer: [softmax, linear, mamba2, delta, gated_delta, lstm, gru]}
  own:
    plugins: [plugin.py]
    data: {kind: regression, dim: 2, points: 5, families: [wave], inputs: square}
    model: {width: 4, layers: 2, mixer: [summing, softmax]}
  sums:
    data: {kind: arithmetic, digits: 1, shots: 2}
    model: {kind: decoder, width: 4, heads: 2, layers: 2, mixer: [linear, softmax], position_encoding: relative}
  tokens:
    data: {kind: markov, length: 6}
    model: {width: 4, heads: 2, layers: 1, position_encoding: learned}
    train: {keep: best}
