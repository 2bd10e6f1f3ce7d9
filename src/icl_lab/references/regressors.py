"""Regressors that are fitted to each context. With an empty one they all answer 0."""

import warnings
from dataclasses import dataclass, replace
from typing import Any, Self

import torch
from torch import Tensor
from torch.nn import functional as F

from icl_lab.core.answers import Answers
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.suites import ReferencePredictor
from icl_lab.errors import InputError
from icl_lab.references.gaussian_process import gaussian_process

ZERO = "zero"
REGRESSORS = (
    ZERO,
    "least_squares",
    "knn",
    "averaging",
    "lasso",
    "network",
    "tree",
    "boosting",
    "gaussian_process",
)
HIDDEN, ADAM_STEPS, ADAM_RATE = 100, 100, 5e-3  # of `network`


@dataclass(frozen=True)
class Regressor(ReferencePredictor):
    """One of `REGRESSORS`, fitted to each context."""

    name: str
    setting: float | None = None

    def with_setting(self, text: str) -> Self:
        """Return the regressor with a setting: `lasso=0.1` sets the penalty, and `tree=4` the
        depth."""
        try:
            setting = {"lasso": float, "tree": int}[self.name](text)
        except (KeyError, ValueError):
            setting = 0
        if not 0 < setting < 1e6:
            raise InputError(
                f"{self.name}={text}: a setting is a penalty (lasso=0.1) or a depth (tree=4)"
            )
        return replace(self, setting=setting)

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        x, y, queries = x.double(), y.double(), queries.double()
        if self.name == ZERO or not (x.shape[1] and queries.shape[1]):
            return Answers(queries.new_zeros(queries.shape[:2]))
        match self.name:
            case "least_squares":
                predictions = (queries @ _pseudoinverse(x) @ y[..., None])[..., 0]
            case "averaging":
                predictions = (queries @ x.mT @ y[..., None])[..., 0] / x.shape[1]
            case "knn":
                # The faster way subtracts squares, which loses near points among large numbers.
                distances = torch.cdist(queries, x, compute_mode="donot_use_mm_for_euclid_dist")
                nearest = distances.topk(min(3, x.shape[1]), largest=False).indices
                predictions = y[:, None].take_along_dim(nearest, -1).mean(-1)
            case "gaussian_process":
                predictions = gaussian_process(x, y, queries)
            case "network":
                predictions = _by_network(x.float(), y.float(), queries.float()).double()
            case _:
                predictions = torch.stack(
                    [self._fitted(*row) for row in zip(x, y, queries, strict=True)]
                )
        return Answers(predictions)

    @property
    def is_costly(self) -> bool:
        return self.name in ("network", "boosting")

    def cost(self, points: int) -> float:
        if self.name == "gaussian_process":
            return 1e6 + 200 * points**3
        return {"lasso": 1e7, "tree": 1e7, "network": 1e8, "boosting": 3e8}.get(self.name, 1e6)

    def _fitted(self, x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
        from sklearn import ensemble, exceptions, linear_model, tree  # slow to import

        regressor: Any
        if self.name == "lasso":
            regressor = linear_model.Lasso(
                self.setting or 0.01, fit_intercept=False, max_iter=10**5
            )
        elif self.name == "tree" or len(x) == 1:
            regressor = tree.DecisionTreeRegressor(max_depth=self.setting, random_state=0)
        else:
            regressor = ensemble.GradientBoostingRegressor(
                learning_rate=0.3, n_estimators=30, max_depth=6, random_state=0
            )
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", exceptions.ConvergenceWarning)
            return torch.from_numpy(regressor.fit(x.numpy(), y.numpy()).predict(queries.numpy()))


class MeanLabel(ReferencePredictor):
    """Answers with the context's mean label. For labels of ±1, its sign is the majority label."""

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        mean = y.double().sum(1, keepdim=True) / max(y.shape[1], 1)
        return Answers(mean.expand(-1, queries.shape[1]))


def _pseudoinverse(x: Tensor) -> Tensor:
    """Return the pseudoinverse of x [batch, points, dim], which gives the solution of least norm.

    Singular values under fp32's precision count as zero. They are counted with each coordinate at
    unit scale, or a large coordinate would hide a small one.
    """
    scales = x.norm(dim=1, keepdim=True).clamp_min(torch.finfo(x.dtype).tiny)
    rank = torch.linalg.matrix_rank(x / scales, rtol=1e-6)
    u, singular, vh = torch.linalg.svd(x, full_matrices=False)
    is_kept = torch.arange(singular.shape[1]) < rank[:, None]
    return vh.mT * torch.where(is_kept, 1 / singular, 0)[:, None] @ u.mT


@torch.inference_mode(False)  # which turns gradients on, whatever the caller has set
def _by_network(x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
    """Fit a two-layer ReLU network to each context, always from the same initial weights, and
    return its answers."""
    stream, layers = Stream(SHARED_SEED, "network baseline"), []
    for inputs, outputs in ((x.shape[-1], HIDDEN), (HIDDEN, 1)):
        with_bias = (2 * stream.uniform(inputs + 1, outputs) - 1) / inputs**0.5
        layers.append(with_bias.repeat(len(x), 1, 1).requires_grad_())

    def outputs_at(points: Tensor) -> Tensor:
        hidden = F.relu(F.pad(points, (0, 1), value=1) @ layers[0])
        return (F.pad(hidden, (0, 1), value=1) @ layers[1])[..., 0]

    optimizer = torch.optim.Adam(layers, ADAM_RATE)
    for _ in range(ADAM_STEPS):
        optimizer.zero_grad()
        (outputs_at(x) - y).square().mean(1).sum().backward()
        optimizer.step()
    return outputs_at(queries).detach()
