train: {steps: 1400}
