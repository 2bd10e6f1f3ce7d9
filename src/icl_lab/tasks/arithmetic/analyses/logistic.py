"""The probe's classifier: multinomial logistic regression with an L2 penalty, at C = 1."""

import warnings

import numpy as np
import scipy  # which loads `optimize` on use
import torch
from numpy.typing import NDArray
from torch import Tensor
from torch.nn import functional as F

MAX_ITERATIONS = 1000
MAX_PLAIN_ROWS = 20_000  # over this, scikit-learn takes minutes for a fit
ROWS_IN_CACHE = 2000
VARIANCE_FLOOR = 0.01  # where the features vary less, the penalty shapes the loss more than they do


def classify(
    known: Tensor, labels: NDArray[np.str_], rest: Tensor
) -> tuple[NDArray[np.str_], bool]:
    """Fit a classifier to the `known` features and their `labels`. Return the labels that it gives
    the `rest`, and whether the fit converged."""
    if not known.is_cpu or len(known) > MAX_PLAIN_ROWS:
        return classify_whitened(known, labels, rest)
    from sklearn.exceptions import ConvergenceWarning  # slow to import, and needed only here
    from sklearn.linear_model import LogisticRegression

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)  # convergence is returned instead
        warnings.filterwarnings("ignore", "The number of unique classes")
        probe = LogisticRegression(C=1.0, max_iter=MAX_ITERATIONS).fit(known.numpy(), labels)
    return probe.predict(rest.numpy()), probe.n_iter_.max() < MAX_ITERATIONS


def classify_whitened(
    known: Tensor, labels: NDArray[np.str_], rest: Tensor
) -> tuple[NDArray[np.str_], bool]:
    """Fit as `classify` does, with scikit-learn's objective and solver, but on the features' own
    device.

    The search is in whitened coordinates, which takes far fewer steps. The penalty stays that of
    the plain weights, so the optimum is the same.
    """
    classes, indices = np.unique(labels, return_inverse=True)
    truth = torch.from_numpy(indices).to(known.device)[:, None]
    mean = known.mean(0)
    centred = known - mean
    variances, directions = torch.linalg.eigh((centred.T @ centred).cpu().double() / len(known))
    scales = (variances.clamp_min(0) + VARIANCE_FLOOR).rsqrt()
    whitening = (directions * scales).to(known)
    # The last feature is the intercept's, which has no penalty.
    known, rest = (F.pad((part - mean) @ whitening, (0, 1), value=1) for part in (known, rest))
    penalties = F.pad(scales.square(), (0, 1)).to(known)[:, None]
    shape = known.shape[1], len(classes)
    chunk = ROWS_IN_CACHE if known.is_cpu else len(known)

    def loss_and_gradient(flat: NDArray[np.float64]) -> tuple[float, NDArray[np.float64]]:
        weights = torch.from_numpy(flat).view(shape).to(known)
        gradient = penalties * weights
        losses = [(gradient * weights).sum() / 2]
        for features, right in zip(known.split(chunk), truth.split(chunk), strict=True):
            log_probabilities = (features @ weights).log_softmax(1)
            of_right = log_probabilities.gather(1, right)
            losses.append(-of_right.sum())
            gradient += features.T @ log_probabilities.exp().scatter_(1, right, of_right.expm1())
        loss = torch.stack(losses).cpu().double().sum().item()
        return loss / len(known), gradient.flatten().cpu().double().numpy() / len(known)

    options = {"maxiter": MAX_ITERATIONS, "maxls": 50, "gtol": 2e-5, "ftol": 1e-14}
    start = np.zeros(shape).ravel()
    fit = scipy.optimize.minimize(
        loss_and_gradient, start, method="L-BFGS-B", jac=True, options=options
    )
    scores = rest @ torch.from_numpy(fit.x).view(shape).to(rest)
    return classes[scores.argmax(1).cpu().numpy()], fit.nit < MAX_ITERATIONS
