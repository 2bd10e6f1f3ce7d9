import torch
from torch import nn

import icl_lab


@icl_lab.mixer
class MovingAverage(nn.Module):
    """Each channel is a mean of its past values, which fade at a learned rate, times a gate."""

    def __init__(self, width, heads):
        super().__init__()
        self.value, self.gate = nn.Linear(width, width), nn.Linear(width, width)
        self.memory = nn.Parameter(torch.linspace(-2, 4, width))

    def forward(self, h):  # [batch, tokens, width]
        kept, mean, means = self.memory.sigmoid(), 0, []
        for value in self.value(h).unbind(1):
            mean = kept * mean + (1 - kept) * value
            means.append(mean)
        return torch.stack(means, 1) * self.gate(h)
