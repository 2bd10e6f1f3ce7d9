"""Classifiers that are fitted to each context and know nothing of the families. None is tuned."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from icl_lab.data.prompts import Answers

BASELINES = ("majority", "knn", "logistic", "kernel", "tree")


def _classifier(name: str, points: int, dim: int) -> Any:
    # Imported here, since scikit-learn is slow to load.
    from sklearn import gaussian_process, linear_model, neighbors, tree

    kernel = 25 * gaussian_process.kernels.RBF(dim**0.5)  # as wide as a standard normal x is long
    return {
        "knn": neighbors.KNeighborsClassifier(min(5, points)),
        "logistic": linear_model.LogisticRegression(max_iter=1000),
        "kernel": gaussian_process.GaussianProcessClassifier(kernel, optimizer=None),
        "tree": tree.DecisionTreeClassifier(random_state=0),
    }[name]


@dataclass(frozen=True)
class Baseline:
    """A context without both labels gets the answer of `majority`: Laplace's rule of succession."""

    name: str

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        points, ones = y.shape[1], y.sum(1, keepdim=True).double()
        chances = ((ones + 1) / (points + 2)).repeat(1, queries.shape[1])
        if self.name != "majority" and queries.shape[1]:
            for row in ((ones > 0) & (ones < points)).nonzero()[:, 0]:
                classifier = _classifier(self.name, points, x.shape[-1])
                classifier.fit(x[row].double().numpy(), y[row].numpy())
                found = classifier.predict_proba(queries[row].double().numpy())[:, 1]
                chances[row] = torch.from_numpy(found).clamp(0, 1)
        return Answers.from_logits(chances.logit())
