"""Trace a shipped model with nnsight, and intervene in it: python examples/with_nnsight.py

It needs `pip install nnsight`.
"""

import torch
from nnsight import NNsight

import icl_lab

NAME = "trained:regression/linear"
model = NNsight(icl_lab.load(NAME).module)
prompts = icl_lab.sample(NAME, 200, seed=1)
prompt = prompts.x, prompts.y, prompts.queries

# Read activations, in the order in which the model computes them.
with model.trace(*prompt):
    keys = model.layers[1].k.output.save()  # [batch, tokens, heads, head width]
    pattern = model.layers[1].mixer.pattern.output.save()  # [batch, heads, tokens, seen tokens]
    answers = model.output.save()

# Replace one: zero the first block's MLP.
with model.trace(*prompt):
    model.layers[0].mlp.output = torch.zeros_like(model.layers[0].mlp.output)
    without_mlp = model.output.save()

# Take a gradient: of the answers, by each of the second block's heads.
with model.trace(*prompt):
    heads = model.layers[1].mixer.heads.output
    with model.output.sum().backward():
        gradient = heads.grad.save()

print(f"keys {list(keys.shape)}, pattern {list(pattern.shape)}, gradient {list(gradient.shape)}")
for name, outputs in {"whole model": answers, "without layers.0.mlp": without_mlp}.items():
    print(f"squared error, {name}: {(outputs - prompts.targets).square().mean():.3f}")
