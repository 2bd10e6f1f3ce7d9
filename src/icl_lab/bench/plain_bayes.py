"""The Bayes references of classification, computed the plain way, as release 0.1.0 did.

They draw the same random numbers as today's. Each block of particles is [batch, particles, size],
and a label's likelihood takes a logarithm for each particle and point, even for one family.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from unittest.mock import patch

import torch
from torch import Tensor

from icl_lab.core.streams import Stream
from icl_lab.points.family import Family
from icl_lab.references.sampler import (
    ACCEPTANCE,
    CHECK_POINTS,
    ISLANDS,
    MAX_MOVES,
    Particles,
    Target,
)
from icl_lab.tasks.functions import bayes, families
from icl_lab.tasks.functions.hypothesis import Hypothesis, blend


@contextmanager
def computing_plainly() -> Iterator[None]:
    """For two classes and known shares, which is all that the demo has."""
    with (
        patch.multiple(Hypothesis, log_likelihoods=_log_likelihoods, rejuvenate=_rejuvenate),
        patch.multiple(bayes, _chances=_chances, NUMBERS_IN_PASS=2**19),
        patch.multiple(families, _dot=lambda w, x: w @ x.mT, MOST_DIM_TO_EXPAND=0),
    ):
        yield


def _log_chance(clean: Tensor, noise: float) -> Tensor:
    return (clean.clamp(0, 1) * (1 - 2 * noise)).add_(noise).log_()


def _log_likelihoods(
    hypothesis: Hypothesis, particles: Particles, x: Tensor, y: Tensor, noises: Sequence[float]
) -> list[Tensor]:
    return [_log_likelihood(hypothesis, particles, x, y, noise) for noise in noises]


def _log_likelihood(
    hypothesis: Hypothesis, particles: Particles, x: Tensor, y: Tensor, noise: float
) -> Tensor:
    fits = [labels.eq_(y[:, None]) for labels in hypothesis.labels(particles, x)]
    return _log_chance(blend(fits, hypothesis.shares_of(particles)), noise).sum(-1)


def _rejuvenate(
    hypothesis: Hypothesis, particles: Particles, target: Target, steps: Tensor, stream: Stream
) -> Tensor:
    x, y, noise, steps = target.x, target.y[:, None], target.noise, steps.clone()
    shares, is_blend = hypothesis.shares_of(particles), len(particles) > 1
    fits = [labels.eq_(y) for labels in hypothesis.labels(particles, x)] if is_blend else []
    for index, family in enumerate(hypothesis.families):
        own = shares[..., index, None]
        others = blend(fits, shares).addcmul_(fits[index], -own) if is_blend else 0 * y
        gain = _log_chance(others + own, noise).sub_(_log_chance(others, noise))
        gain.mul_(target.power[:, None, None]).mul_(2 * y - 1)
        score = partial(_gain_of_ones, family, x, gain)
        particles[index], steps[:, index] = _walk(particles[index], score, steps[:, index], stream)
        if is_blend:
            fits[index] = family.labels(particles[index], x).eq_(y)
    return steps


def _gain_of_ones(family: Family, x: Tensor, gain: Tensor, block: Tensor) -> Tensor:
    return family.labels(block, x).mul_(gain).sum(-1)


def _walk(
    block: Tensor, score: Callable[[Tensor], Tensor], step: Tensor, stream: Stream
) -> tuple[Tensor, Tensor]:
    _, count, size = block.shape
    moves, current, accepted = min(3 * size, MAX_MOVES), score(block), torch.zeros(len(block))
    for _ in range(moves):
        turn = (step[:, None, None] * 3 ** (2 * stream.uniform(count, 1) - 1)).clamp_max_(1)
        proposal = (block * (1 - turn.square()).sqrt_()).addcmul_(turn, stream.normal(count, size))
        proposed = score(proposal)
        is_taken = proposed - current > stream.uniform(count).log_()
        block = torch.where(is_taken[..., None], proposal, block)
        current = torch.where(is_taken, proposed, current)
        accepted += is_taken.sum(1)
    rate = accepted / (moves * count)
    return block, (step * ((rate + 0.02) / ACCEPTANCE).clamp(0.3, 2)).clamp_max(3)


def _chances(
    samples: list[tuple[Hypothesis, Particles]], weights: Tensor, points: Tensor
) -> Tensor:
    total = torch.zeros(len(points), ISLANDS, points.shape[1])
    for start in range(0, points.shape[1], CHECK_POINTS):
        some = slice(start, start + CHECK_POINTS)
        for index, (hypothesis, particles) in enumerate(samples):
            labels = hypothesis.labels(particles, points[:, some])
            chances = blend(labels, hypothesis.shares_of(particles)).unflatten(1, (ISLANDS, -1))
            total[..., some] += chances.mul_(weights[:, :, index, :, None]).sum(2)
    return total[..., None]
