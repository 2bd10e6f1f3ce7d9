"""The two strategies that fit the training prompts, and the Bayes predictor that has them both."""

from abc import abstractmethod
from dataclasses import dataclass
from functools import cache
from itertools import combinations
from math import comb, exp, factorial, inf, log

import numpy as np
import torch
from torch import Tensor

from icl_lab.core.answers import Answers
from icl_lab.core.suites import ReferencePredictor
from icl_lab.tasks.items.data import ItemData

MAX_SHOTS = 12  # for the Bayes predictor, which sums over the ways to cut a context into bursts


@dataclass(frozen=True)
class ItemReference(ReferencePredictor):
    data: ItemData

    @abstractmethod
    def probabilities(self, x: Tensor, y: Tensor, query: Tensor) -> Tensor:
        """Return the probability of each label for one `query`, after one context: x [points, dim]
        in float64, and y [points]."""

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        probabilities = torch.empty(*queries.shape[:2], self.data.labels, dtype=torch.float64)
        for row, query in np.ndindex(*probabilities.shape[:2]):
            asked = queries[row, query].double()
            probabilities[row, query] = self.probabilities(x[row].double(), y[row].long(), asked)
        logits = probabilities.log()
        return Answers.from_logits(logits if self.data.labels > 2 else logits.diff()[..., 0])

    def by_label(self, log_weights: Tensor, labels: Tensor) -> Tensor:
        totals = torch.zeros(self.data.labels, dtype=torch.float64)
        return totals.index_add(0, labels, log_weights.softmax(0))

    @property
    def class_labels(self) -> Tensor:
        return torch.arange(self.data.classes) % self.data.labels

    def log_likelihoods(self, items: Tensor) -> Tensor:
        """Return the log likelihood of each item under each class, up to a constant:
        [items, classes]."""
        shrink = (1 + self.data.spread**2) ** -0.5
        variance = (self.data.spread * shrink) ** 2 / self.data.dim
        return -torch.cdist(items, shrink * self.data.means.double()).square() / (2 * variance)


class UniformLabel(ItemReference):
    def probabilities(self, x: Tensor, y: Tensor, query: Tensor) -> Tensor:
        return torch.full((self.data.labels,), 1 / self.data.labels, dtype=torch.float64)


class InWeights(ItemReference):
    """The strategy that knows every class and its label, and ignores the context."""

    def probabilities(self, x: Tensor, y: Tensor, query: Tensor) -> Tensor:
        posterior = self.data.shares.log() + self.log_likelihoods(query[None])[0]
        return self.by_label(posterior, self.class_labels)


class InContext(ItemReference):
    """The strategy that knows no class. It copies each item's label with the probability that the
    item and the query share a class."""

    def probabilities(self, x: Tensor, y: Tensor, query: Tensor) -> Tensor:
        if not len(x):
            return UniformLabel(self.data).probabilities(x, y, query)
        correlation = 1 / (1 + self.data.spread**2)  # between two items of one unknown class
        variance = (1 - correlation**2) / self.data.dim
        return self.by_label(-(query - correlation * x).square().sum(1) / (2 * variance), y)


class ItemBayes(ItemReference):
    """The Bayes predictor of the training prompts. A context that cannot be bursty says nothing of
    the query."""

    @property
    def exists(self) -> bool:
        return self.data.shots <= MAX_SHOTS

    def cost(self, points: int) -> float:
        return 1e7 + 1e3 * self.data.classes * comb(self.data.shots, self.data.burst)

    def probabilities(self, x: Tensor, y: Tensor, query: Tensor) -> Tensor:
        data, prior = self.data, self.data.shares.log()
        # Each of these is the log probability of the context and of the query's class, [classes].
        joints = []
        fits = self.log_likelihoods(x).where(y[:, None] == self.class_labels, -inf)
        if data.bursty_share and len(x) == data.shots:
            joints.append(log(data.bursty_share) + self._if_bursty(fits, prior))
        if data.bursty_share < 1:
            joints.append(log(1 - data.bursty_share) + (prior + fits).logsumexp(1).sum() + prior)
        joint = torch.stack(joints).logsumexp(0) if joints else prior
        if joint.isinf().all():
            joint = prior
        return self.by_label(joint + self.log_likelihoods(query[None])[0], self.class_labels)

    def _if_bursty(self, fits: Tensor, prior: Tensor) -> Tensor:
        """Return the log probability of a bursty context together with each class of the query,
        [classes]. `fits` is each item's log likelihood under each class, [shots, classes]."""
        shots, size = self.data.shots, self.data.burst
        bursts = list(combinations(range(shots), size))
        by_class = prior + torch.stack([fits[list(burst)].sum(0) for burst in bursts])
        of_burst = dict(zip(bursts, by_class.logsumexp(1).tolist(), strict=True))

        def without(items: tuple[int, ...], burst: tuple[int, ...]) -> tuple[int, ...]:
            return tuple(item for item in items if item not in burst)

        @cache
        def of_all_cuts(items: tuple[int, ...]) -> float:
            """Return the log probability of `items`, over all ways to cut them into bursts."""
            if not items:
                return 0.0
            firsts = [(items[0], *others) for others in combinations(items[1:], size - 1)]
            return _log_sum(
                [of_burst[first] + of_all_cuts(without(items, first)) for first in firsts]
            )

        # Any burst may be the query's, and the rest may be cut in any way.
        rests = [of_all_cuts(without(tuple(range(shots)), burst)) for burst in bursts]
        count = shots // size
        cases = count * factorial(shots) // (factorial(size) ** count * factorial(count))
        return (by_class + by_class.new_tensor(rests)[:, None]).logsumexp(0) - log(cases)


def _log_sum(logs: list[float]) -> float:
    most = max(logs)
    return most if most == -inf else most + log(sum(exp(value - most) for value in logs))
