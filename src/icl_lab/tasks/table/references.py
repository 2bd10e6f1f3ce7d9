"""The ridge regression that stands beside a model on a table."""

from dataclasses import dataclass

import torch
from torch import Tensor

from icl_lab.core.answers import Answers
from icl_lab.core.suites import ReferencePredictor

PENALTIES = (0.01, 0.1, 1.0, 10.0, 100.0, 1000.0)


@dataclass(frozen=True)
class CrossValidatedRidge(ReferencePredictor):
    """A table has no known prior, so each context chooses its penalty by leave-one-out."""

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        from sklearn.linear_model import RidgeCV  # slow to import

        predictions = torch.zeros(queries.shape[:2], dtype=torch.float64)
        for row in range(len(x) if x.shape[1] > 1 else 0):
            ridge = RidgeCV(PENALTIES).fit(x[row].double().numpy(), y[row].double().numpy())
            predictions[row] = torch.from_numpy(ridge.predict(queries[row].double().numpy()))
        return Answers(predictions)

    def cost(self, points: int) -> float:
        return 1e7
