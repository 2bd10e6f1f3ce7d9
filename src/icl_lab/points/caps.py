"""Linear functions whose w lies within a spherical cap, or a band, about the first axis."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Annotated, Any

import numpy as np
import torch
from pydantic import BeforeValidator
from torch import Tensor

from icl_lab.errors import InputError
from icl_lab.points.family import Family
from icl_lab.points.inputs import Inputs

WHOLE_SPHERE = 180.0
TABLE_STEPS, QUADRATURE_STEPS = 2**12, 2**16


def _checked(given: Any) -> float | tuple[float, float]:
    """Return a cap as one angle and a band as two, so that each has one spelling."""
    try:
        low, high = map(float, given if isinstance(given, list | tuple) else (0, given))
    except (TypeError, ValueError):
        low = high = math.nan
    if not 0 <= low <= high <= WHOLE_SPHERE:
        raise InputError(f"expected 0 to 180 degrees, or two such angles in order, not {given!r}")
    return (low, high) if low else high


Cap = Annotated[float | tuple[float, float], BeforeValidator(_checked)]


@dataclass(frozen=True)
class Capped(Family):
    """The functions of `family` whose w lies within `cap`, with their relative probabilities.

    A standard normal w is turned toward or away from the axis, and keeps its length. Its angle
    goes to the same quantile of the angles that are allowed. So a function is still made from
    standard normal numbers, and the posterior sampler needs to know nothing of caps.
    """

    family: Family
    cap: float | tuple[float, float]

    def parameter_count(self, dim: int) -> int:
        return dim

    def true_parameters(self, drawn: Tensor, dim: int) -> Tensor:
        along, across = drawn[..., :1], drawn[..., 1:]
        distance = across.square().sum(-1, keepdim=True).sqrt().clamp_min(1e-30)  # from the axis
        table = _turned_angles(self.cap, dim).to(drawn)
        place = torch.atan2(distance, along) * (TABLE_STEPS / math.pi)
        below = place.long().clamp_max(TABLE_STEPS - 1)
        angle, length = table[below].lerp(table[below + 1], place - below), along.hypot(distance)
        return torch.cat([length * angle.cos(), length * angle.sin() / distance * across], -1)

    def margin(self, parameters: Tensor, x: Tensor) -> Tensor:
        return self.family.margin(self.true_parameters(parameters, x.shape[-1]), x)

    def mean_square(self, dim: int, inputs: Inputs) -> float | None:
        """Return that of the whole family, so that errors have one unit under every cap."""
        return self.family.mean_square(dim, inputs)


@cache
def _turned_angles(cap: float | tuple[float, float], dim: int) -> Tensor:
    """Tabulate, in radians, where each angle of an even grid from 0 to π is turned to."""
    low, high = np.radians(cap if isinstance(cap, tuple) else (0, cap))
    if low == high:
        return torch.full([TABLE_STEPS + 1], low)
    quantiles = np.interp(np.linspace(0, math.pi, TABLE_STEPS + 1), *_distribution(0, math.pi, dim))
    angles, shares = _distribution(low, high, dim)
    return torch.from_numpy(np.interp(quantiles, shares, angles))


def _distribution(low: float, high: float, dim: int) -> tuple[np.ndarray, np.ndarray]:
    """Return angles from `low` to `high`, and the share of that band's area under each."""
    edges = np.linspace(low, high, QUADRATURE_STEPS + 1)
    radii = np.sin((edges[1:] + edges[:-1]) / 2)
    areas = np.append(0, (radii / radii.max()) ** (dim - 2)).cumsum()  # scaled, or it underflows
    return edges, areas / areas[-1]
