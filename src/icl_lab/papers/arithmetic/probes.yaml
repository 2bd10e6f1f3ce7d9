title: Probes at the paper's size, and what the decoder does
about: >-
  Encoder-decoders of three widths, on one-digit operands, with the paper's 100,000 prompts for each
  probe. train2 never has a = 5, and train3 no coefficient of 5. "random weights" is the same
  network before training, with random weights where it starts at zero.

base:
  data:
    kind: arithmetic
    digits: 1
    shots: 4
    queries: 4
    test: {coefficients: [[5], &all [0, 1, 2, 3, 4, 5, 6, 7, 8, 9]]}
  train: {steps: 3000}

sweep: {seed: [0, 1, 2]}

runs:
  train2-64: {data: &train2 {coefficients: [&no5 [0, 1, 2, 3, 4, 6, 7, 8, 9], *all]}}
  train3-64: {data: &train3 {coefficients: [*no5, *no5]}}
  train2-128: {data: *train2, model: &wide {width: 128}, train: &few {validations: 3}}
  train3-128: {data: *train3, model: *wide, train: *few}
  train2-256: {data: *train2, model: {width: 256}, train: *few}

repeat: ["*-64", "*-128"]

analyses:
  exact_match:
    kind: exact_match
    title: Exact match of the generated answer
  probe-controls: &probe
    kind: probe
    title: The paper's probe, at the encoder's EOS, beside its controls
    over: {coefficients: [*all, *all]}
    contexts: 100000
    references: [ceiling, random_weights, raw_prompt]
  read-outs:
    <<: *probe
    title: The task in the decoder, as it starts the answer
    runs: ["*-128"]
    states: [decoder]
    layers: [1, 2]
    references: [ceiling]
    shuffled: false
  patching:
    kind: patching
    title: Where the answer comes from, in the encoder and in the decoder
    decoder: true
    contexts: 500

claims:  # the rule of claims.yaml
  A4:
    says: An unseen task can still be read from inside the model.
    variants:
      train2, 64 wide: {model: train2-64}
      train3, 64 wide: {model: train3-64}
      train2, 128 wide: {model: train2-128}
      train3, 128 wide: {model: train3-128}
    where: {experiment: probe-controls, metric: probe_accuracy, split: held out}
    tests:
      the probe's accuracy on held-out tasks: {of: &model {predictor: "{model}"}, above: 0.5}
      the probe's lead over a random network's:
        {of: *model, minus: {predictor: random_weights, reference_for: "{model}"}, above: 0.1}
      the probe's lead over the raw prompt's:
        {of: *model, minus: {predictor: raw_prompt, reference_for: "{model}"}, above: 0.1}
      the probe's lead over shuffled labels:
        {of: *model, minus: {predictor: "{model}", metric: shuffled_accuracy}, above: 0.1}
