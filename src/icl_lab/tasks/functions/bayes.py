"""The Bayes predictor and the selector for families of functions, from samples of the posterior."""

import zlib
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import torch
from torch import Tensor
from torch.nn import functional as F

from icl_lab.core.answers import Answers
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.suites import ReferencePredictor
from icl_lab.errors import InputError
from icl_lab.references.posterior_cache import cached_posterior
from icl_lab.references.sampler import (
    CHECK_POINTS,
    ISLANDS,
    MAX_DISAGREEMENT,
    MAX_STAGES,
    PARTICLES,
    ROUNDS,
    Particles,
    Posterior,
    sample,
)
from icl_lab.tasks.functions.data import FunctionData
from icl_lab.tasks.functions.hypothesis import Hypothesis, hypotheses_of

ASSUMED_NOISE = 0.01
RETRY = 4  # times as many particles, for a second try at a context
MIN_EFFECTIVE = 10  # the sampler has failed too if fewer particles than this carry the weight
MAX_UNKNOWNS = 2000
NUMBERS_IN_PASS = 640_000  # few enough for the cache, yet a whole batch of the usual test prompts
QUERIES_IN_PASS = 32
SAMPLER_COST = 1.6e6  # for one context point and one unknown


@dataclass(frozen=True)
class _Sampled(ReferencePredictor):
    data: FunctionData

    @property
    def exists(self) -> bool:
        return all(self.data.family(name).suits_sampler for name in self.data.families)

    def _unknowns(self) -> list[int]:
        return [sum(hypothesis.sizes(self.data.dim)) for _, hypothesis in hypotheses_of(self.data)]

    def check(self) -> None:
        if (unknowns := max(self._unknowns())) > MAX_UNKNOWNS:
            raise InputError(
                f"these functions have {unknowns:,} parameters, "
                f"and the Bayes sampler takes at most {MAX_UNKNOWNS:,}"
            )

    @property
    def is_costly(self) -> bool:
        return True

    def cost(self, points: int) -> float:
        return SAMPLER_COST * sum(self._unknowns()) * (points + 30)


def _passes(x: Tensor, y: Tensor, queries: Tensor, count: int) -> Iterator[tuple[Tensor, ...]]:
    rows = max(1, NUMBERS_IN_PASS // (ISLANDS * count * max(x.shape[1], 16)))
    return zip(*(part.float().split(rows) for part in (x, y, queries)), strict=True)


def _posterior(hypothesis: Hypothesis, x: Tensor, y: Tensor, noise: float, count: int) -> Posterior:
    afresh = partial(sample, hypothesis, x, y, noise, count)
    if len(hypothesis.families) > 1:  # no other reference needs a blend's
        return afresh()
    return cached_posterior((hypothesis.families, hypothesis.classes, noise, count), x, y, afresh)


@dataclass(frozen=True)
class Bayes(_Sampled):
    """The Bayes predictor: it gives the probabilities of a query's clean label, if `data` made the
    prompt.

    Where no function is found that fits a context, its labels are taken to be flipped at the rate
    `assumed_noise`.
    """

    assumed_noise: float = ASSUMED_NOISE
    particles: int = PARTICLES

    @property
    def exists(self) -> bool:
        """The sampler has no hypothesis of a switch. `KnownSwitch` serves for a fixed one."""
        return super().exists and self.data.regime != "switching"

    def assuming_noise(self, rate: float) -> Self:
        return replace(self, assumed_noise=rate)

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        columns = self._in_passes(x, y, queries, self.particles)
        if (again := columns["failed"].clone()).any():
            better = self._in_passes(x[again], y[again], queries[again], RETRY * self.particles)
            for key, values in better.items():
                columns[key][again] = values
        # That all of a finite sample agree is no certainty.
        floor = 0.1 / (ISLANDS * ROUNDS * self.particles)
        probabilities = columns.pop("probabilities")
        if self.data.classes == 2:
            return Answers.from_logits(probabilities[..., 0].logit(floor), **columns)
        return Answers.from_logits(probabilities.clamp_min(floor).log(), **columns)

    def _in_passes(self, x: Tensor, y: Tensor, queries: Tensor, count: int) -> dict[str, Tensor]:
        passes = [self._answer(count, *parts) for parts in _passes(x, y, queries, count)]
        return {key: torch.cat([columns[key] for columns in passes]) for key in passes[0]}

    def _answer(self, count: int, x: Tensor, y: Tensor, queries: Tensor) -> dict[str, Tensor]:
        samples, exact, lenient, stages = [], [], [], []
        for log_prior, hypothesis in hypotheses_of(self.data):
            # A likelihood that is mostly zero cannot be tempered. So sample with the assumed noise,
            # and then weight that noise away.
            noise = {0.0: self.assumed_noise, 1.0: 1 - self.assumed_noise}.get(
                hypothesis.noise, hypothesis.noise
            )
            posterior = _posterior(hypothesis, x, y, noise, count)
            both = hypothesis.log_likelihoods(posterior.particles, x, y, [hypothesis.noise, noise])
            true, sampled = (fit.view(len(x), ISLANDS, -1) for fit in both)
            samples.append((hypothesis, posterior.particles))
            lenient.append((log_prior + posterior.log_evidence[..., None]).expand_as(true))
            exact.append(lenient[-1] + true - sampled)
            stages.append(posterior.stages)

        # [batch, islands, hypotheses, particles]
        if_exact, if_lenient = torch.stack(exact, 2), torch.stack(lenient, 2)
        fits = if_exact.isfinite().flatten(2).any(-1)[..., None, None]
        any_fits = fits.any(1, keepdim=True)
        weights = _normalised(torch.where(any_fits, if_exact, if_lenient), 1)
        by_island = _normalised(torch.where(fits, if_exact, if_lenient), 2)

        points = self.data.draw_x(Stream(SHARED_SEED, "sampler/check"), 1, CHECK_POINTS)
        first, second = _probabilities(samples, by_island, points.expand(len(x), -1, -1)).unbind(1)
        disagreement = (first - second).abs().amax(-1).mean(-1)
        effective = 1 / weights.square().flatten(1).sum(1)
        most_stages = torch.stack(stages).amax(0)
        has_failed = (disagreement > MAX_DISAGREEMENT) | (effective < MIN_EFFECTIVE)
        return {
            "probabilities": _probabilities(samples, weights, queries).sum(1),
            "failed": has_failed | (most_stages == MAX_STAGES),
            "assumed_noise": ~any_fits.flatten(),
            "disagreement": disagreement,
            "effective_particles": effective,
            "stages": most_stages,
        }


def _normalised(log_weights: Tensor, first_axis: int) -> Tensor:
    return log_weights.flatten(first_axis).softmax(-1).view_as(log_weights)


def _probabilities(
    samples: list[tuple[Hypothesis, Particles]], weights: Tensor, points: Tensor
) -> Tensor:
    """Return each island's weighted sum of its particles' probabilities,
    [batch, islands, points, labels]. With two classes, the only label is 1."""
    classes = samples[0][0].classes
    labels = [1] if classes == 2 else range(classes)
    total = torch.zeros(len(labels), len(points), ISLANDS, points.shape[1])
    # For each hypothesis, [batch, islands, all its particles], with zeros for the other island's.
    by_island = (weights.movedim(2, 0)[:, :, None] * torch.eye(ISLANDS)[..., None]).flatten(3)
    for start in range(0, points.shape[1], QUERIES_IN_PASS):
        some = slice(start, start + QUERIES_IN_PASS)
        for index, (hypothesis, particles) in enumerate(samples):
            if not by_island[index].any():  # the contexts rule it out
                continue
            for of_label, label in zip(total, labels, strict=True):
                probabilities = hypothesis.probabilities(particles, points[:, some], label)
                of_label[..., some] += by_island[index] @ probabilities
    return total.movedim(0, -1)


@dataclass(frozen=True)
class Selector(_Sampled):
    """Answers with the one function, of any of the families, that gets the fewest context labels
    wrong. It is the best that the sampler finds. A tie between families is broken at random."""

    particles: int = PARTICLES

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        labels = [self._label(*parts) for parts in _passes(x, y, queries, self.particles)]
        if self.data.classes == 2:
            return Answers.from_probabilities(torch.cat(labels))
        one_hot = F.one_hot(torch.cat(labels).long(), self.data.classes)
        return Answers.from_probabilities(one_hot.float())

    def _label(self, x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
        errors, labels = [], []
        for family in map(self.data.family, self.data.families):
            hypothesis = Hypothesis((family,), self.data.classes)
            (functions,) = _posterior(hypothesis, x, y, ASSUMED_NOISE, self.particles).particles
            fewest, best = family.labels(functions, x).ne_(y[:, None]).sum(-1).min(1)
            errors.append(fewest)
            labels.append(family.label(functions[torch.arange(len(x)), best], queries))
        # Seeded by the context itself, so that the answer depends on nothing else.
        seeds = [zlib.crc32(context.numpy().tobytes()) for context in x]
        draws = torch.stack([Stream(seed, "selector").uniform(len(errors)) for seed in seeds])
        chosen = (torch.stack(errors, 1) + draws / 2).argmin(1)
        return torch.stack(labels, 1)[torch.arange(len(x)), chosen]
