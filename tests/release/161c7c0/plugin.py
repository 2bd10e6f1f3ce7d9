import torch
from torch import nn

import icl_lab


@icl_lab.family(draw=lambda generator, dim: generator.normal(size=dim))
def wave(w, x):
    return (x @ w).sin()


@icl_lab.inputs
def square(generator, count, dim):
    return generator.uniform(-1, 1, (count, dim))


@icl_lab.mixer
class summing(nn.Module):
    def __init__(self, width, heads):
        super().__init__()
        self.mixer, self.gate = nn.Linear(width, width), nn.Linear(width, width)

    def forward(self, h):
        return self.mixer(h).cumsum(1) * self.gate(h).sigmoid()


@icl_lab.predictor
def mean_label(x, y, queries):
    return torch.full((len(queries),), float(y.mean()))
