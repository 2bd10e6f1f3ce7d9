"""The ways in which a distribution can have made a context, each with its likelihood.

Every unknown is standard normal a priori, so one sampler serves them all.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache

import numpy as np
import torch
from scipy import special
from torch import Tensor

from icl_lab.data.families import FAMILIES, Family
from icl_lab.data.functions import FunctionData

GRID, REACH = 8192, 6.0  # of the table from a normal variable to a gamma one

# A block for each family's function and, if the shares are unknown, a last one for them.
Particles = list[Tensor]  # each [batch, particles, size]


@dataclass(frozen=True)
class Hypothesis:
    """A function of each of `families` labels its share of the points. Labels flip at `noise`."""

    families: tuple[Family, ...]
    shares: tuple[float, ...] = (1.0,)
    concentration: float | None = None  # with it, `shares` are only a Dirichlet's mean
    noise: float = 0.0

    def sizes(self, dim: int) -> list[int]:
        functions = [family.parameter_count(dim) for family in self.families]
        return functions if self.concentration is None else [*functions, len(self.families)]

    def labels(self, particles: Particles, x: Tensor) -> list[Tensor]:
        """By each function: [batch, particles, points]."""
        return [f.labels(block, x) for f, block in zip(self.families, particles, strict=False)]

    def shares_of(self, particles: Particles) -> Tensor:
        """[batch, particles, families], or what broadcasts to that."""
        if self.concentration is None:
            return torch.tensor(self.shares)[None, None]
        count = len(self.families)
        tables = torch.stack([_log_gamma(self.concentration * count * s) for s in self.shares])
        places = ((particles[-1] / REACH + 1) * GRID / 2).long().clamp_(0, GRID - 1)
        return tables[torch.arange(count), places].softmax(-1)

    def chance_of_one(self, particles: Particles, x: Tensor) -> Tensor:
        """Of a clean label: [batch, particles, points]."""
        return blend(self.labels(particles, x), self.shares_of(particles))

    def log_likelihood(self, particles: Particles, x: Tensor, y: Tensor, noise: float) -> Tensor:
        """[batch, particles]. Without noise it is -inf where no function gives some label."""
        fits = [labels.eq_(y[:, None]) for labels in self.labels(particles, x)]
        return log_chance(blend(fits, self.shares_of(particles)), noise).sum(-1)


def blend(of_each: Sequence[Tensor], shares: Tensor) -> Tensor:
    total = of_each[0] * shares[..., :1]
    for index in range(1, len(of_each)):
        total.addcmul_(of_each[index], shares[..., index, None])
    return total


def log_chance(clean: Tensor, noise: float) -> Tensor:
    """Of the label shown, from the chance that the clean label is that one."""
    return (clean.clamp(0, 1) * (1 - 2 * noise)).add_(noise).log_()


def hypotheses_of(data: FunctionData) -> list[tuple[float, Hypothesis]]:
    """Each with the log of its prior chance."""
    families, shares = tuple(FAMILIES[name] for name in data.families), data.shares.tolist()
    if data.regime == "blended" and len(families) > 1:
        return [(0.0, Hypothesis(families, tuple(shares), data.blend_concentration))]
    noisy_share = data.noisy_share if data.regime == "noisy" else 0
    return [
        (math.log(share * part), Hypothesis((family,), noise=noise))
        for family, share in zip(families, shares, strict=True)
        for noise, part in ((0.0, 1 - noisy_share), (data.noise, noisy_share))
        if part > 0
    ]


@cache
def _log_gamma(shape: float) -> Tensor:
    """The log of a gamma variable at each of a grid's normal quantiles."""
    chances = special.ndtr(REACH * ((np.arange(GRID) + 0.5) * 2 / GRID - 1))
    values = special.gammaincinv(shape, chances)
    near_zero = (np.log(chances) + special.gammaln(shape + 1)) / shape  # where values underflow
    logs = np.where(values > 1e-100, np.log(values.clip(1e-100)), near_zero)
    return torch.tensor(logs.clip(-1e30), dtype=torch.float32)
