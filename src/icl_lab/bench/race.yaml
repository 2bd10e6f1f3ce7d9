model: {kind: set, heads: 4}
train: {steps: 1000}
