"""What the lab assumes of a user's family, tried on a few functions before any work."""

import pickle
import random

import numpy as np
import torch
from torch import Tensor

from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.errors import warn
from icl_lab.plugins.loading import users_code
from icl_lab.points.family import OwnFamily

FUNCTIONS, POINTS = 16, 32


def check_family(family: OwnFamily, x: Tensor, has_classes: bool) -> None:
    """`x` is [FUNCTIONS, POINTS, dim]."""
    plugin, dim = family.plugin, x.shape[-1]
    if _draws_on_first_use(family, x, has_classes):
        raise plugin.refusal(
            "draws from torch, np.random or random on first use. A constant that it keeps from "
            "that differs in each process, so training and tests would have different functions. "
            "Draw it from np.random.default_rng(0)"
        )
    drawn, again = (family.draw(FUNCTIONS, dim, Stream(SHARED_SEED, "check")) for _ in range(2))
    if not _are_same(*(family.true_parameters(one, dim) for one in (drawn, again))):
        raise plugin.refusal(
            "is not repeatable: the same seed drew other parameters. Draw with the generator "
            "that it is handed, and not with np.random, random or torch"
        )

    label = family.label if has_classes else family.value
    labels = label(drawn, x)
    if not labels.isfinite().all():
        raise plugin.refusal("gives infinity")
    if not _are_same(labels, label(drawn, x)):
        raise plugin.refusal(
            "is not repeatable: the same parameters and points gave other labels. It may draw no "
            "random numbers and keep no state. For noisy labels, see data.noise"
        )
    some = Stream(SHARED_SEED, "check/order").permutation(POINTS)[: POINTS // 3]
    if not _are_same(labels[:, some], label(drawn, x[:, some])):
        raise plugin.refusal(
            "is not pointwise: a point's label depends on the other points, or on their order. "
            "Contexts and queries are labelled apart, so they would follow different functions"
        )

    if has_classes and family.classes == 2:
        values = family.value(drawn, x).unique()
        if len(values) > 2 and (values >= 0).all() and (values % 1 == 0).all():
            raise plugin.refusal(
                f"gives whole numbers up to {values.max():g}, which look like classes, and all "
                "but 0 would become label 1. Set data.classes, or give a margin with both signs"
            )
    if has_classes and len(labels.unique()) == 1:
        cause = f"gave all of {labels.numel()} points the label {labels[0, 0]:g}"
        warn(str(plugin.refusal(f"{cause}. With two classes, the label is its number's sign")))
    if _edits_its_inputs(family, drawn, x):
        warn(
            str(
                plugin.refusal("changes x in place. It is handed a copy, so nothing else sees that")
            )
        )


def _draws_on_first_use(family: OwnFamily, x: Tensor, has_classes: bool) -> bool:
    """Whether its first call moves a global generator, without seeding torch's, and no other."""
    label = family.label if has_classes else family.value
    seed, states = torch.initial_seed(), [_global_random_state()]
    for _ in range(2):
        label(family.draw(1, x.shape[-1], Stream(SHARED_SEED, "check")), x[:1])
        states.append(_global_random_state())
    return states[0] != states[1] == states[2] and seed == torch.initial_seed()


def _global_random_state() -> bytes:
    of_numpy = np.random.get_state()
    return pickle.dumps((torch.get_rng_state().numpy(), of_numpy, random.getstate()))


def _are_same(first: Tensor, second: Tensor) -> bool:
    """Up to rounding, which a matrix product's shape decides."""
    size = float(first.nan_to_num(0, 0, 0).abs().max()) if first.numel() else 0
    return torch.allclose(first, second, rtol=1e-3, atol=1e-4 * size, equal_nan=True)


def _edits_its_inputs(family: OwnFamily, drawn: Tensor, x: Tensor) -> bool:
    parameters, points = family.as_given(drawn[:1, None], x.shape[-1])[0, 0], x[0].clone()
    with users_code(family.plugin.function):
        family.plugin.function(parameters, points)
    return not torch.equal(points, x[0])
