"""A few steps of gradient descent on a context's squared error, from w = 0, at a tuned rate."""

from dataclasses import dataclass, field
from typing import Self

import torch
from torch import Tensor

from icl_lab.core.answers import Answers
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.suites import ReferencePredictor
from icl_lab.errors import InputError
from icl_lab.tasks.regression.data import RegressionData

GRADIENT_DESCENT = "gradient_descent"
MAX_STEPS = 100
TUNING_PROMPTS, TUNING_QUERIES, TUNING_NUMBERS = 4000, 10, 2**23
RATES = torch.logspace(-3, 1, 201, dtype=torch.float64)  # over the mean square of x


@dataclass(frozen=True)
class GradientDescent(ReferencePredictor):
    """Answers after some steps of gradient descent. Each context length has one learning rate: the
    best on training prompts that no test uses."""

    data: RegressionData
    steps: int = 1
    _rates: dict[int, float] = field(default_factory=dict, compare=False)

    def with_setting(self, text: str) -> Self:
        """Return the reference with a number of steps: `gradient_descent=5` takes five."""
        if not (text.isdecimal() and 1 <= int(text) <= MAX_STEPS):
            raise InputError(
                f"{GRADIENT_DESCENT}={text}: expected a number of steps from 1 to {MAX_STEPS}"
            )
        return type(self)(self.data, int(text))

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        x, y, queries = x.double(), y.double()[..., None], queries.double()
        w, points = x.new_zeros(len(x), x.shape[2], 1), x.shape[1]
        for _ in range(self.steps if points else 0):
            w = w - self.rate(points) * x.mT @ (x @ w - y) / points
        return Answers((queries @ w)[..., 0])

    def rate(self, points: int) -> float:
        if points not in self._rates:
            self._rates[points] = self._tuned_rate(points)
        return self._rates[points]

    def _tuned_rate(self, points: int) -> float:
        length = points + TUNING_QUERIES
        count = min(TUNING_PROMPTS, max(50, TUNING_NUMBERS // (length * self.data.dim)))
        stream = Stream(SHARED_SEED, "descent", points)
        prompts = self.data.sample_with(count, points, TUNING_QUERIES, stream)
        x, y, queries = prompts.x.double(), prompts.y.double(), prompts.queries.double()

        # Along each singular direction of x, any number of steps has a closed form.
        left, singular, right = torch.linalg.svd(x, full_matrices=False)
        curvature = singular.square() / points
        solved = torch.where(singular > 1e-9, (y[:, None] @ left)[:, 0] / singular, 0)
        by_direction = queries @ right.mT * solved[:, None]  # least squares' answer, in parts
        rates, errors = RATES / x.square().mean().clamp_min(1e-30), []
        for rate in rates:
            share_covered = 1 - (1 - rate * curvature) ** self.steps
            answers = (by_direction @ share_covered[..., None])[..., 0]
            errors.append((answers - prompts.targets).square().mean())
        return float(rates[torch.stack(errors).nan_to_num(torch.inf).argmin()])
