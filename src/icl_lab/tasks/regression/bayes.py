"""The posterior mean of a query's label: exact for a pool and for functions that are linear in
their weights, and sampled for any other family and under a cap."""

import math
from dataclasses import dataclass
from itertools import combinations, product

import torch
from torch import Tensor

from icl_lab.core.answers import Answers
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.suites import ReferencePredictor
from icl_lab.points.caps import WHOLE_SPHERE
from icl_lab.points.family import Family
from icl_lab.references.sampler import (
    CHECK_POINTS,
    ISLANDS,
    MAX_DISAGREEMENT,
    MAX_STAGES,
    PARTICLES,
    Likelihood,
    Particles,
    sample,
)
from icl_lab.tasks.regression.boolean import Boolean
from icl_lab.tasks.regression.data import OUTLIER, RegressionData
from icl_lab.tasks.regression.families import Linear
from icl_lab.tasks.regression.ridge import ridge

CHEAP_SUPPORTS, MAX_SUPPORTS = 100, 5000  # of a sparse function
MAX_BOOLEAN_FUNCTIONS = 20_000
NUMBERS_IN_PASS = 2**22
# The least noise that is assumed, as a share of the labels' root mean square.
EXACT_NOISE, SAMPLED_NOISE = 1e-4, 0.02

Part = tuple[Tensor, Tensor]  # the log evidence [batch, parts], and means [batch, parts, queries]


def ridge_for(data: RegressionData) -> "PosteriorMean":
    """Return the Bayes predictor of one linear function in any direction, with the scale and the
    noise of `data`."""
    endless = {"families": ("linear",), "weights": (), "pool": None, "cap": WHOLE_SPHERE}
    return PosteriorMean(data.with_one_function().model_copy(update=endless))


@dataclass(frozen=True)
class PosteriorMean(ReferencePredictor):
    """The Bayes predictor of prompts that have one function each."""

    data: RegressionData

    @property
    def exists(self) -> bool:
        if self.data.is_blend or self.data.regime == "switching":
            return False
        families = map(self.data.family, self.data.families)
        return bool(self.data.pool) or all(map(self._has_posterior, families))

    def _has_posterior(self, family: Family) -> bool:
        if isinstance(family, Linear):
            return self._supports(family) <= MAX_SUPPORTS
        if isinstance(family, Boolean):
            return family.function_count() <= MAX_BOOLEAN_FUNCTIONS
        return family.suits_sampler

    def _supports(self, family: Linear) -> int:
        """Count the sets of coordinates that a function's nonzero weights may lie on."""
        return math.comb(self.data.dim, family.nonzero_weights(self.data.dim))

    @property
    def is_sampled(self) -> bool:
        families = map(self.data.family, self.data.families)
        return not self.data.pool and not all(
            isinstance(family, Linear | Boolean) for family in families
        )

    @property
    def is_costly(self) -> bool:
        families = () if self.data.pool else map(self.data.family, self.data.families)
        supports = [self._supports(family) for family in families if isinstance(family, Linear)]
        return self.is_sampled or max(supports, default=1) > CHEAP_SUPPORTS

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        return self.infer(x, y, queries)[1]

    def infer(self, x: Tensor, y: Tensor, queries: Tensor) -> tuple[Tensor, Answers]:
        """Return each context's log evidence, up to a constant for each example, and the answers.

        An outlier says nothing, so it is left out. Contexts of one length then go together.
        """
        if not self.data.outliers:
            return self._posterior(x, y, queries)
        is_example = (x != OUTLIER).any(-1) | (y != OUTLIER)
        means, diagnostics = queries.new_empty(queries.shape[:2]).double(), dict[str, Tensor]()
        log_evidence = means.new_empty(len(x))
        for length in is_example.sum(1).unique().tolist():
            rows = is_example.sum(1) == length
            kept, shape = is_example & rows[:, None], (int(rows.sum()), length)
            log_evidence[rows], answers = self._posterior(
                x[kept].unflatten(0, shape), y[kept].view(shape), queries[rows]
            )
            means[rows] = answers.predictions
            for name, values in answers.diagnostics.items():
                diagnostics.setdefault(name, values.new_zeros(len(x)))[rows] = values
        return log_evidence, Answers(means, None, diagnostics)

    def _posterior(self, x: Tensor, y: Tensor, queries: Tensor) -> tuple[Tensor, Answers]:
        data, parts, failures = self.data, [], []
        levels = data.noise_levels or (data.noise,)
        is_sampled = self.is_sampled
        size = max(map(data.mean_square, data.families)) ** 0.5
        least = size * (SAMPLED_NOISE if is_sampled else EXACT_NOISE)
        shares = zip(data.families, data.shares.tolist(), strict=True)
        for (name, share), level in product(shares, levels):
            scale = data.scale * data.shrinkage(name)
            noise = max(level * data.shrinkage(name), least)
            family = data.family(name)
            likelihood = _GaussianLikelihood(family, scale)
            if data.pool:
                part = _of_pool(likelihood, data.pool_of(name), noise, x, y, queries)
            elif isinstance(family, Boolean):
                part = _of_pool(likelihood, family.every_function(), noise, x, y, queries)
            elif isinstance(family, Linear):
                kept = family.nonzero_weights(data.dim)
                seen, asked = family.features(x), family.features(queries)
                part = _of_weights(kept, scale, noise, seen.double(), y.double(), asked.double())
            else:
                checks = data.draw_x(Stream(SHARED_SEED, "sampler/check"), 1, CHECK_POINTS)
                part, failed = _sampled(likelihood, noise, size, x, y, queries, checks)
                failures.append(failed)
            log_evidence = part[0] - x.shape[1] * math.log(noise)
            parts.append((log_evidence + math.log(share / len(levels)), part[1]))
        log_weights, means = (torch.cat(part, 1) for part in zip(*parts, strict=True))
        diagnostics = {}
        if is_sampled:
            assumed = torch.full((len(x),), least > min(levels))
            diagnostics = {"failed": torch.stack(failures).any(0), "assumed_noise": assumed}
        total, mean = _pooled(log_weights, means)
        return total[:, 0], Answers(mean[:, 0], None, diagnostics)


def _pooled(log_evidence: Tensor, means: Tensor) -> Part:
    return log_evidence.logsumexp(1, keepdim=True), log_evidence.softmax(1)[:, None] @ means


def _of_weights(
    kept: int, scale: float, noise: float, x: Tensor, y: Tensor, queries: Tensor
) -> Part:
    """Return the evidence and the posterior mean of functions that are linear in `kept`
    coordinates, by ridge regression on each such set."""
    supports = torch.tensor(list(combinations(range(x.shape[-1]), kept)))
    work = len(x) * (min(x.shape[1:]) + kept + queries.shape[1] + 2) * (kept + 1)
    parts = []
    for some in supports.split(max(1, NUMBERS_IN_PASS // work)):
        misfit, means = ridge(x, y, queries, some, scale, noise)
        parts.append(_pooled(-misfit / 2 - math.log(len(supports)), means))
    return _pooled(*(torch.cat(part, 1) for part in zip(*parts, strict=True)))


@dataclass(frozen=True)
class _GaussianLikelihood(Likelihood):
    """The likelihood of a function of `family`, with normal noise on its labels."""

    family: Family
    scale: float

    def sizes(self, dim: int) -> list[int]:
        return [self.family.parameter_count(dim)]

    def values(self, functions: Tensor, x: Tensor) -> Tensor:
        return self.scale * self.family.margin(functions, x.float())

    def log_likelihood(self, particles: Particles, x: Tensor, y: Tensor, noise: float) -> Tensor:
        return -((self.values(particles[0], x) - y[:, None]) / noise).square().sum(-1) / 2


def _of_pool(
    likelihood: _GaussianLikelihood,
    pool: Tensor,
    noise: float,
    x: Tensor,
    y: Tensor,
    queries: Tensor,
) -> Part:
    points, parts = torch.cat([x, queries], 1), []
    work = len(x) * max(points.shape[1], 1) * math.ceil(pool.shape[1] / x.shape[-1])
    for some in pool.split(max(1, NUMBERS_IN_PASS // work)):
        values = likelihood.values(some.expand(len(x), -1, -1), points)
        seen, asked = values.double().split([x.shape[1], queries.shape[1]], -1)
        fit = -((seen - y[:, None]) / noise).square().sum(-1) / 2
        parts.append(_pooled(fit - math.log(len(pool)), asked))
    log_evidence, means = (torch.cat(part, 1) for part in zip(*parts, strict=True))
    return log_evidence, means


def _sampled(
    likelihood: _GaussianLikelihood,
    noise: float,
    size: float,
    x: Tensor,
    y: Tensor,
    queries: Tensor,
    checks: Tensor,
) -> tuple[Part, Tensor]:
    """Sample the posterior. Return each island as a part, and where the sampler has failed: its
    islands disagree at the points `checks` by a tenth of the labels' `size`."""
    posterior = sample(likelihood, x.float(), y.float(), noise, 4 * PARTICLES)
    means, checked = (
        likelihood.values(posterior.particles[0], points).unflatten(1, (ISLANDS, -1)).mean(2)
        for points in (queries, checks.expand(len(x), -1, -1))
    )
    gap = (checked[:, 0] - checked[:, 1]).abs().mean(-1) / size
    failed = (gap > MAX_DISAGREEMENT) | (posterior.stages == MAX_STAGES)
    return (posterior.log_evidence.double() - math.log(ISLANDS), means.double()), failed
