"""The short causal convolution that a block may put before its mixer."""

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from icl_lab.models.mixers.base import Causal, Structure


class ShortConvolution(nn.Module):
    """Adds to each channel a weighted sum of its own last `length` values, the present one
    included."""

    def __init__(self, width: int, length: int) -> None:
        super().__init__()
        bound = length**-0.5
        self.taps = nn.Parameter(torch.empty(length, width).uniform_(-bound, bound))  # oldest first

    def forward(self, h: Tensor, structure: Structure) -> Tensor:
        assert isinstance(structure, Causal)
        behind = len(self.taps) - 1
        if structure.queries <= 1:
            return h + self._convolve(F.pad(h, (0, 0, behind, 0)))
        context, queries = structure.split(h)
        context = F.pad(context, (0, 0, behind, 0))
        context_end = context[:, None, -behind:].expand(-1, structure.queries, -1, -1)
        of_queries = self._convolve(torch.cat([context_end, queries], 2)).flatten(1, 2)
        return h + torch.cat([self._convolve(context), of_queries], 1)

    def _convolve(self, padded: Tensor) -> Tensor:
        """Map [..., length − 1 + tokens, width] to [..., tokens, width]."""
        tokens = padded.shape[-2] - len(self.taps) + 1
        terms = [tap * padded.narrow(-2, start, tokens) for start, tap in enumerate(self.taps)]
        return sum(terms[1:], terms[0])
