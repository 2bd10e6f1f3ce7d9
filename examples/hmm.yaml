# icl run examples/hmm.yaml --out out/hmm
title: A hidden Markov model
plugins: [hmm.py]

base:
  data: {kind: Casino, options: {length: 40}}
  train: {steps: 300, snapshots: 6}

analyses:
  - {kind: over_training, references: [ceiling, uniform]}
  - {kind: strategies}
