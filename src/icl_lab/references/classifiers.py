"""Classifiers that are fitted to each context and know nothing of the families. None is tuned."""

import warnings
from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from icl_lab.core.answers import Answers
from icl_lab.core.suites import ReferencePredictor

MAJORITY = "majority"
BASELINES = (MAJORITY, "knn", "logistic", "kernel", "tree")


def _classifier(name: str, points: int, dim: int) -> Any:
    # Imported here, since scikit-learn is slow to load.
    from sklearn import ensemble, gaussian_process, linear_model, neighbors, tree

    kernel = 25 * gaussian_process.kernels.RBF(dim**0.5)  # as wide as a standard normal x is long
    return {
        "knn": neighbors.KNeighborsClassifier(min(5, points)),
        "logistic": linear_model.LogisticRegression(max_iter=1000),
        "kernel": gaussian_process.GaussianProcessClassifier(kernel, optimizer=None),
        "boosting": ensemble.GradientBoostingClassifier(n_estimators=50, random_state=0),
        "tree": tree.DecisionTreeClassifier(random_state=0),
    }[name]


@dataclass(frozen=True)
class Baseline(ReferencePredictor):
    """A classifier of scikit-learn's, fitted to each context, or `majority`, which is Laplace's
    rule of succession. A context with only one label always gets the answer of `majority`."""

    name: str
    classes: int = 2

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        points, counts = y.shape[1], F.one_hot(y.long(), self.classes).sum(1).double()
        probabilities = ((counts + 1) / (points + self.classes))[:, None].repeat(
            1, queries.shape[1], 1
        )
        if self.name != MAJORITY and queries.shape[1]:
            for row in (counts.amax(1) < points).nonzero()[:, 0]:
                classifier = _classifier(self.name, points, x.shape[-1])
                with warnings.catch_warnings():  # a short context may well have few repeats
                    warnings.filterwarnings("ignore", "The number of unique classes")
                    classifier.fit(x[row].double().numpy(), y[row].long().numpy())
                fitted = classifier.predict_proba(queries[row].double().numpy())
                # A class that the context lacks keeps the probability that `majority` gives it.
                is_seen = counts[row] > 0
                left = 1 - probabilities[row, 0, ~is_seen].sum()
                probabilities[row][:, is_seen] = left * torch.from_numpy(fitted).clamp(0, 1)
        return Answers.from_probabilities(
            probabilities[..., 1] if self.classes == 2 else probabilities
        )

    @property
    def is_costly(self) -> bool:
        return self.name in ("kernel", "boosting")

    def cost(self, points: int) -> float:
        return 1e6 if self.name == MAJORITY else 2e8
