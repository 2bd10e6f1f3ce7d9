model: {width: 32, mlp: gated, mlp_width: 64}
train: {recipe: quick, momentum_warmup_steps: 300, steps: 2100}
