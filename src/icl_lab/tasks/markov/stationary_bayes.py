"""The Bayes predictor of new chains that start from their stationary distribution.

The first tokens then say something about the chain. So the posterior is the Dirichlet one of the
counts, times the chain's probability of starting that way. Its mean has no closed form, and is
integrated over a fixed set of Sobol points.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
import torch
from scipy import special
from torch import Tensor

from icl_lab.tasks.markov.chains import histories_in
from icl_lab.tasks.markov.data import MarkovData
from icl_lab.tokens.references import TokenReference

POINTS = 4096
MAX_HISTORIES = 10  # each point takes a linear system of this size, for each answer


@dataclass(frozen=True)
class StationaryBayes(TokenReference):
    data: MarkovData

    @property
    def exists(self) -> bool:
        return self.data.histories <= MAX_HISTORIES

    def cost(self, points: int) -> float:
        return 1e4 * POINTS * self.data.histories**2

    def probabilities(self, tokens: Tensor, first: int) -> Tensor:
        probabilities = torch.empty(*tokens[:, first:].shape, self.data.states, dtype=torch.float64)
        for row, place in np.ndindex(*probabilities.shape[:2]):
            probabilities[row, place] = self._after(tokens[row, : first + place + 1])
        return probabilities

    def _after(self, tokens: Tensor) -> Tensor:
        states, order = self.data.states, self.data.order
        histories = histories_in(tokens[None], states, order)[0]
        entries = self.data.histories * states
        counts = (histories[order - 1 : -1] * states + tokens[order:]).bincount(minlength=entries)
        # Gamma variables, each divided by the sum of its row, are Dirichlet.
        shapes = (counts.double() + self.data.concentration).tolist()
        gammas = [_gamma_points(shape, entry, entries) for entry, shape in enumerate(shapes)]
        rows = torch.stack(gammas, 1).view(POINTS, -1, states)
        chains = self.data.chains_of(rows / rows.sum(-1, keepdim=True))

        started = min(order, len(tokens))
        weights = chains.start.view(POINTS, states**started, -1)[:, histories[started - 1]].sum(1)
        return weights @ chains.table(len(tokens))[:, histories[-1]] / weights.sum()


@lru_cache(maxsize=1024)
def _gamma_points(shape: float, entry: int, entries: int) -> Tensor:
    quantiles = special.gammaincinv(shape, _sobol_points(entries)[:, entry].numpy())
    return torch.from_numpy(quantiles).clamp_min(1e-300)


@lru_cache(maxsize=4)
def _sobol_points(dimensions: int) -> Tensor:
    engine = torch.quasirandom.SobolEngine(dimensions, scramble=True, seed=0)
    return engine.draw(POINTS, dtype=torch.float64)
