"""The probe's classifier: multinomial logistic regression with an L2 penalty, at C = 1."""

import warnings

import numpy as np
import torch
from numpy.typing import NDArray
from scipy.optimize import minimize
from torch import Tensor
from torch.nn import functional as F

MAX_ITERATIONS = 1000


def classify(
    known: Tensor, labels: NDArray[np.str_], rest: Tensor
) -> tuple[NDArray[np.str_], bool]:
    """Fit the `known` features to their `labels`. Gives the labels of the `rest`, and whether the
    fit converged."""
    if not known.is_cpu:
        return classify_on_device(known, labels, rest)
    from sklearn.exceptions import ConvergenceWarning  # slow to import, and needed only here
    from sklearn.linear_model import LogisticRegression

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # it is recorded instead
        warnings.filterwarnings("ignore", "The number of unique classes")
        probe = LogisticRegression(C=1.0, max_iter=MAX_ITERATIONS).fit(known.numpy(), labels)
    return probe.predict(rest.numpy()), probe.n_iter_.max() < MAX_ITERATIONS


def classify_on_device(
    known: Tensor, labels: NDArray[np.str_], rest: Tensor
) -> tuple[NDArray[np.str_], bool]:
    """scikit-learn's objective, solver and tolerances, with the matrix products on a GPU."""
    classes, indices = np.unique(labels, return_inverse=True)
    truth = F.one_hot(torch.from_numpy(indices).to(known.device)).to(known.dtype)
    known, rest = (F.pad(part, (0, 1), value=1) for part in (known, rest))  # for the intercept
    shape = known.shape[1], len(classes)

    def loss_and_gradient(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        weights = torch.from_numpy(flat).view(shape).to(known)
        penalised = F.pad(weights[:-1], (0, 0, 0, 1))
        log_chances = (known @ weights).log_softmax(1)
        loss = penalised.square().sum() / 2 - (log_chances * truth).sum()
        gradient = known.T @ (log_chances.exp() - truth) + penalised
        both = torch.cat([loss[None], gradient.flatten()]).cpu().double().numpy() / len(known)
        return both[0], both[1:]

    options = {"maxiter": MAX_ITERATIONS, "maxls": 50, "gtol": 1e-4, "ftol": 1e-14}
    start = np.zeros(shape).ravel()
    fit = minimize(loss_and_gradient, start, method="L-BFGS-B", jac=True, options=options)
    scores = rest @ torch.from_numpy(fit.x).view(shape).to(rest)
    return classes[scores.argmax(1).cpu().numpy()], fit.nit < MAX_ITERATIONS
