"""The ways in which a distribution can have made a context, each with its likelihood.

Every unknown is standard normal a priori, so one sampler serves them all.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache, partial
from typing import ClassVar

import numpy as np
import torch
from scipy import special
from torch import Tensor

from icl_lab.core.streams import Stream
from icl_lab.points.family import Family
from icl_lab.references.sampler import Likelihood, Particles, Target, metropolis_moves
from icl_lab.tasks.functions.data import FunctionData

GRID, REACH = 8192, 6.0  # of the table from a normal variable to a gamma one


@dataclass(frozen=True)
class Hypothesis(Likelihood):
    """One account of a context: a function of each of `families` labels its share of the points,
    and labels flip at the rate `noise`.

    A particle has a block of unknowns for each function, and a last one for the shares if those are
    unknown.
    """

    halvings: ClassVar[int] = 14

    families: tuple[Family, ...]
    classes: int
    shares: tuple[float, ...] = (1.0,)
    concentration: float | None = None  # with it, `shares` are only a Dirichlet's mean
    noise: float = 0.0

    def sizes(self, dim: int) -> list[int]:
        functions = [family.parameter_count(dim) for family in self.families]
        return functions if self.concentration is None else [*functions, len(self.families)]

    def labels(self, particles: Particles, x: Tensor) -> list[Tensor]:
        """Return the labels that each function gives, each [batch, particles, points]."""
        return [f.labels(block, x) for f, block in zip(self.families, particles, strict=False)]

    def shares_of(self, particles: Particles) -> Tensor:
        """Return each family's share of the points, as [batch, particles, families] or what
        broadcasts to that."""
        if self.concentration is None:
            return torch.tensor(self.shares)[None, None]
        count = len(self.families)
        tables = torch.stack([_log_gamma(self.concentration * count * s) for s in self.shares])
        places = ((particles[-1] / REACH + 1) * GRID / 2).long().clamp_(0, GRID - 1)
        return tables[torch.arange(count), places].softmax(-1)

    def probabilities(self, particles: Particles, x: Tensor, label: int) -> Tensor:
        """Return the probability that each point's clean label is `label`,
        [batch, particles, points]."""
        fits = self.labels(particles, x)
        if (self.classes, label) != (2, 1):
            fits = [labels.eq_(label) for labels in fits]
        return blend(fits, self.shares_of(particles)) if len(fits) > 1 else fits[0]

    def log_likelihood(self, particles: Particles, x: Tensor, y: Tensor, noise: float) -> Tensor:
        """Return [batch, particles]. Without noise it is -inf where no function gives some
        label."""
        return self.log_likelihoods(particles, x, y, [noise])[0]

    def log_likelihoods(
        self, particles: Particles, x: Tensor, y: Tensor, noises: Sequence[float]
    ) -> list[Tensor]:
        """Return the log likelihood at each of several rates of noise, from one labelling of the
        points."""
        fits = [labels.eq_(y[:, None]) for labels in self.labels(particles, x)]
        if len(fits) > 1:
            shares = self.shares_of(particles)
            return [self._shown(fits, shares, noise).log_().sum(-1) for noise in noises]
        right = fits[0].sum(-1)
        wrong, others = x.shape[1] - right, self.classes - 1
        return [right.xlogy(1 - noise) + wrong.xlogy(noise / others) for noise in noises]

    def _shown(self, fits: Sequence[Tensor], shares: Tensor, noise: float) -> Tensor:
        """Return the probability of each label shown, given which of the functions it `fits`."""
        from_another = noise / (self.classes - 1)
        clean = blend(fits, shares).clamp_(0, 1)
        return clean.mul_(1 - self.classes * from_another).add_(from_another)

    def _gain(self, index: int, others: list[Tensor], shares: Tensor, noise: float) -> Tensor:
        """Return what the log likelihood gains from each label that function `index` gets right,
        given which labels the `others` do. It broadcasts to [batch, particles, points]."""
        from_another = noise / (self.classes - 1)
        adds = (shares[..., None] * (1 - self.classes * from_another)).unbind(2)
        without = torch.tensor(from_another)
        for fits, add in zip(others, adds[:index] + adds[index + 1 :], strict=True):
            without = (fits * add).add_(without)
        return (without + adds[index]).div_(without).log_()

    def rejuvenate(
        self, particles: Particles, target: Target, steps: Tensor, stream: Stream
    ) -> Tensor:
        """Move each block of the `particles` in turn, with the others fixed. Return the next step
        sizes."""
        x, y, noise, steps = target.x, target.y[:, None], target.noise, steps.clone()
        shares, power = self.shares_of(particles), target.power[:, None, None]
        indices = range(len(self.families))

        @cache
        def fits(index: int, has_moved: bool) -> Tensor:
            return self.families[index].labels(particles[index], x).eq_(y)

        for index, family in enumerate(self.families):
            others = [fits(other, other < index) for other in indices if other != index]
            gain = self._gain(index, others, shares, noise)
            if self.classes == 2:  # up to a constant it is linear in the labels, which is faster
                score = partial(_gain_of_ones, family, x, gain * (power * (2 * y - 1)))
            else:
                score = partial(_gain_of_fits, family, x, y, gain * power.expand_as(y))
            particles[index], steps[:, index] = metropolis_moves(
                particles[index], score, steps[:, index], stream
            )

        if self.concentration is not None:
            moved = [fits(index, True) for index in indices]

            def score_shares(block: Tensor) -> Tensor:
                shown = self._shown(moved, self.shares_of([block]), noise)
                return shown.log_().sum(-1) * target.power[:, None]

            particles[-1], steps[:, -1] = metropolis_moves(
                particles[-1], score_shares, steps[:, -1], stream
            )
        return steps


def _gain_of_ones(family: Family, x: Tensor, gain: Tensor, block: Tensor) -> Tensor:
    return _total(family.labels(block, x), gain)


def _gain_of_fits(family: Family, x: Tensor, y: Tensor, gain: Tensor, block: Tensor) -> Tensor:
    return _total(family.labels(block, x).eq_(y), gain)


def _total(marks: Tensor, gain: Tensor) -> Tensor:
    """Sum the gains at the marked points. Where all particles share the gains, that is one matrix
    product."""
    return (gain @ marks.mT)[:, 0] if gain.shape[1] == 1 else marks.mul_(gain).sum(-1)


def blend(of_each: Sequence[Tensor], shares: Tensor) -> Tensor:
    """Return the sum of the families' values `of_each`, weighted by their `shares`."""
    total = of_each[0] * shares[..., :1]
    for index in range(1, len(of_each)):
        total.addcmul_(of_each[index], shares[..., index, None])
    return total


def hypotheses_of(data: FunctionData) -> list[tuple[float, Hypothesis]]:
    """Return the ways in which `data` can have made a context, each after the log of its prior
    probability."""
    families, shares = tuple(map(data.family, data.families)), data.shares.tolist()
    if data.is_blend:
        return [(0.0, Hypothesis(families, data.classes, tuple(shares), data.blend_concentration))]
    noisy_share = data.noisy_share if data.regime == "noisy" else 0
    return [
        (math.log(share * part), Hypothesis((family,), data.classes, noise=noise))
        for family, share in zip(families, shares, strict=True)
        for noise, part in ((0.0, 1 - noisy_share), (data.noise, noisy_share))
        if part > 0
    ]


@cache
def _log_gamma(shape: float) -> Tensor:
    """Tabulate the log of a gamma variable at the quantiles of a grid of normal values."""
    quantiles = special.ndtr(REACH * ((np.arange(GRID) + 0.5) * 2 / GRID - 1))
    values = special.gammaincinv(shape, quantiles)
    near_zero = (np.log(quantiles) + special.gammaln(shape + 1)) / shape  # where values underflow
    logs = np.where(values > 1e-100, np.log(values.clip(1e-100)), near_zero)
    return torch.tensor(logs.clip(-1e30), dtype=torch.float32)
