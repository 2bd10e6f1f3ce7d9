model: {kind: set, heads: 4, query_share: 0.4}
train: {steps: 1000}
