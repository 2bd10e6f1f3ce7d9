"""One plug-in of each role. Their code is part of the stored ids, so it may never change."""

import torch
from torch import nn

import icl_lab


@icl_lab.family(prior=lambda dim: torch.distributions.Normal(torch.zeros(dim), 0.7))
def ball(centre, x):
    return 1.2 - (x - centre).norm(dim=-1)


@icl_lab.family(draw=lambda generator, dim: torch.from_numpy(generator.normal(size=dim)).float())
def wave(w, x):
    return (x @ w).sin()


@icl_lab.model
class running_mean(nn.Module):
    def __init__(self, dim, width=8):
        super().__init__()
        self.read, self.ask = nn.Linear(dim + 1, width), nn.Linear(dim, width)
        self.memory = icl_lab.Site()
        self.mix, self.out = nn.Linear(width, width), nn.Linear(width, 1)

    def forward(self, xs, ys):
        seen = self.read(torch.cat([xs, ys[..., None]], -1)).tanh()
        before = nn.functional.pad(seen, (0, 0, 1, -1)).cumsum(1)
        memory = self.memory(before / torch.arange(1, xs.shape[1] + 1)[:, None])
        return self.out(self.mix(memory * self.ask(xs)).tanh())[..., 0]


@icl_lab.predictor
def nearby(x, y, queries):
    return (-torch.cdist(queries, x)).softmax(-1) @ y


@icl_lab.analysis
def order(predictor, prompts, shift=1):
    x, y, queries = prompts.x, prompts.y, prompts.queries
    before = predictor.predict(x, y, queries).predictions
    after = predictor.predict(x, y.roll(shift, 1), queries).predictions
    return {"moved": (after - before).nan_to_num().abs().mean(1), "target": prompts.targets[:, 0]}
