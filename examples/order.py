"""A model, a predictor and an analysis of one's own."""

import torch
from torch import nn

import icl_lab


@icl_lab.model
class gru(nn.Module):
    def __init__(self, dim, width=64):
        super().__init__()
        self.cell, self.out = nn.GRU(2 * dim + 1, width, batch_first=True), nn.Linear(width, 1)

    def forward(self, xs, ys):
        labelled = torch.cat([xs, ys[..., None]], -1)
        previous = nn.functional.pad(labelled, (0, 0, 1, -1))  # a point never sees its own label
        return self.out(self.cell(torch.cat([xs, previous], -1))[0])[..., 0]


@icl_lab.predictor
def one_pass_of_sgd(x, y, queries):
    w = x.new_zeros(x.shape[1])
    for point, label in zip(x, y, strict=True):
        w += (label - point @ w) * point / (point @ point)
    return queries @ w


@icl_lab.analysis
def order(predictor, prompts):
    forward = predictor.predict(prompts.x, prompts.y, prompts.queries).predictions
    backward = predictor.predict(prompts.x.flip(1), prompts.y.flip(1), prompts.queries).predictions
    return {"squared_change": (forward - backward).square().mean(1)}
