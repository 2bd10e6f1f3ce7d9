"""Sequential Monte Carlo: from a hypothesis's prior to its posterior, by tempering the likelihood.

Each stage raises the likelihood's power as far as leaves half of the particles effective, resamples
them, and rejuvenates them by Metropolis moves. The particles form two islands that never mix, so
that each checks the other. All contexts share their random numbers, and so a context's posterior
does not depend on what else is in its batch.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import ClassVar

import torch
from torch import Tensor

from icl_lab.core.streams import SHARED_SEED, Stream

ISLANDS = 2
ROUNDS = 4  # of moves at the end, each of which adds its particles to the sample
MAX_STAGES = 200
MAX_MOVES = 100
ACCEPTANCE = 0.45  # the rate that step sizes are steered to
PARTICLES = 128  # on each island, as a rule
# The sampler has failed on a context if its islands' answers differ by more than this, on average
# over so many fixed points.
MAX_DISAGREEMENT, CHECK_POINTS = 0.1, 64

Particles = list[Tensor]  # a block for each group of unknowns: [batch, particles, size]


@dataclass(frozen=True)
class Target:
    """The tempered posterior: the prior, times the likelihood of these contexts to the `power`."""

    x: Tensor
    y: Tensor
    noise: float
    power: Tensor  # [batch]


@dataclass(frozen=True)
class Posterior:
    """Samples of each context's posterior, with each island's estimate of the evidence."""

    particles: Particles  # each [batch, islands × rounds × particles of an island, size]
    log_evidence: Tensor  # [batch, islands]
    stages: Tensor  # [batch]: MAX_STAGES if the posterior was not reached


class Likelihood(ABC):
    """The likelihood of a context, given blocks of unknowns that are standard normal a priori."""

    # Bisection steps for each stage's power. A real label can be far less likely than a class.
    halvings: ClassVar[int] = 24

    @abstractmethod
    def sizes(self, dim: int) -> list[int]:
        """Return the number of unknowns in each block, for x of width `dim`."""

    @abstractmethod
    def log_likelihood(self, particles: Particles, x: Tensor, y: Tensor, noise: float) -> Tensor:
        """Return each context's log likelihood under each particle, [batch, particles]."""

    def rejuvenate(
        self, particles: Particles, target: Target, steps: Tensor, stream: Stream
    ) -> Tensor:
        """Move the `particles` in place, in a way that leaves `target` invariant. Return the next
        step sizes, [batch, blocks]. This default is for one block."""

        def score(block: Tensor) -> Tensor:
            fit = self.log_likelihood([block.contiguous()], target.x, target.y, target.noise)
            return fit * target.power[:, None]

        (block,) = particles
        moved, step = metropolis_moves(block, score, steps[:, 0], stream)
        particles[0] = moved.contiguous()
        return step[:, None]


def sample(hypothesis: Likelihood, x: Tensor, y: Tensor, noise: float, count: int) -> Posterior:
    """Sample each context's posterior, with `count` particles on each island. `noise` must not be
    0, nor 1 for classes."""
    batch, stream = len(x), Stream(SHARED_SEED, "sampler/prior")
    sizes = hypothesis.sizes(x.shape[-1])
    particles = [stream.normal(1, ISLANDS * count, size).repeat(batch, 1, 1) for size in sizes]
    steps, power = torch.ones(batch, len(sizes)), torch.zeros(batch)
    log_evidence, stages = torch.zeros(batch, ISLANDS), torch.zeros(batch, dtype=torch.long)

    for stage in range(MAX_STAGES):
        if not len(rows := (power < 1).nonzero()[:, 0]):
            break
        stream = Stream(SHARED_SEED, "sampler/stage", stage)
        some = [block[rows] for block in particles]
        fit = hypothesis.log_likelihood(some, x[rows], y[rows], noise).unflatten(1, (ISLANDS, -1))
        raised = _next_power(fit, power[rows], hypothesis.halvings)
        log_weights = fit * (raised - power[rows])[:, None, None]
        log_evidence[rows] += log_weights.logsumexp(-1) - math.log(count)
        chosen = _resample(log_weights, stream)[..., None]
        some = [block.take_along_dim(chosen, 1) for block in some]
        target = Target(x[rows], y[rows], noise, raised)
        steps[rows] = hypothesis.rejuvenate(some, target, steps[rows], stream)
        for block, moved in zip(particles, some, strict=True):
            block[rows] = moved
        power[rows] = raised
        stages[rows] += 1

    target, rounds = Target(x, y, noise, power), [list(particles)]
    for number in range(1, ROUNDS):
        stream = Stream(SHARED_SEED, "sampler/round", number)
        steps = hypothesis.rejuvenate(particles, target, steps, stream)
        rounds.append(list(particles))
    kept = [
        torch.cat([block.unflatten(1, (ISLANDS, -1)) for block in blocks], 2).flatten(1, 2)
        for blocks in zip(*rounds, strict=True)
    ]
    return Posterior(kept, log_evidence, stages)


def _next_power(fit: Tensor, power: Tensor, halvings: int) -> Tensor:
    """Find by bisection the highest power up to 1 that leaves an effective sample size of half the
    particles."""

    def is_gentle(raised: Tensor) -> Tensor:
        weights = (fit * (raised - power)[:, None, None]).softmax(-1)
        return weights.square().sum(-1).mean(-1) <= 2 / fit.shape[-1]

    low, high = power, torch.ones_like(power)
    if is_gentle(high).all():
        return high
    for _ in range(halvings):
        middle = (low + high) / 2
        gentle = is_gentle(middle)
        low, high = torch.where(gentle, middle, low), torch.where(gentle, high, middle)
    return high


def _resample(log_weights: Tensor, stream: Stream) -> Tensor:
    """Resample systematically within each island. Return indices [batch, islands × count]."""
    batch, islands, count = log_weights.shape
    places = (torch.arange(count) + stream.uniform(islands, 1)) / count
    chosen = torch.searchsorted(log_weights.softmax(-1).cumsum(-1), places.repeat(batch, 1, 1))
    return (chosen.clamp_max(count - 1) + count * torch.arange(islands)[:, None]).flatten(1)


def metropolis_moves(
    block: Tensor, score: Callable[[Tensor], Tensor], step: Tensor, stream: Stream
) -> tuple[Tensor, Tensor]:
    """Take preconditioned Crank-Nicolson steps, and return the moved `block` and the next step
    size.

    Each proposal turns a particle towards a fresh draw from the prior. That leaves the prior
    invariant, so `score`, the tempered log likelihood, alone decides whether it is accepted.
    """
    _, count, size = block.shape
    # [batch, size, particles]: along a block's few unknowns, no operation would be vectorised.
    block = block.mT.clone(memory_format=torch.contiguous_format)
    moves, current, accepted = min(3 * size, MAX_MOVES), score(block.mT), torch.zeros(len(block))
    for kept, turn, fresh, least_gain in _moves(moves, step, count, size, stream):
        proposal = (block * kept).addcmul_(turn, fresh)
        proposed = score(proposal.mT)
        is_taken = proposed - current > least_gain
        taken = is_taken.float()
        block.lerp_(proposal, taken[:, None])  # as exact as `where`, and several times as fast
        current = torch.where(is_taken, proposed, current)
        accepted += taken.sum(1)
    rate = accepted / (moves * count)
    return block.mT, (step * ((rate + 0.02) / ACCEPTANCE).clamp(0.3, 2)).clamp_max(3)


def _moves(
    moves: int, step: Tensor, count: int, size: int, stream: Stream
) -> Iterator[tuple[Tensor, ...]]:
    """Yield for each move: the weights of a particle and of its fresh draw, that draw, and the gain
    in score above which the move is accepted. These are small, so all are computed at once."""
    draws = [
        (stream.uniform(count), stream.normal(count, size).T, stream.uniform(count))
        for _ in range(moves)
    ]
    lengths, fresh, uniforms = map(torch.stack, zip(*draws, strict=True))
    # Of many lengths, since a posterior may be narrow in one mode and wide in another.
    turn = (step[:, None, None] * 3 ** (2 * lengths[:, None, None] - 1)).clamp_max_(1)
    return zip((1 - turn.square()).sqrt_(), turn, fresh, uniforms.log_(), strict=True)
