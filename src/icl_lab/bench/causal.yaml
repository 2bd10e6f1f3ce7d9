model: {width: 32, mlp: gated, mlp_width: 64}
train: {recipe: quick, steps: 2800}
