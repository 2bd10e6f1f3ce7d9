model: {kind: set}
train: {steps: 650}
