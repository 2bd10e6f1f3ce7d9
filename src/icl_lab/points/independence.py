"""A sign test of whether a function's points are independent, whatever their distribution."""

import torch
from torch import Tensor

FUNCTIONS, POINTS = 512, 3  # few points, since standardising ties them less as they grow
LIMIT = 6.5  # by Hoeffding's bound, a sum of fair signs passes it once in 700 million


def are_dependent(first: Tensor, second: Tensor) -> bool:
    """Two samples [functions, points, numbers] of each function. If points are independent and
    alike, which of two is the larger is a fair coin, and so is whether neighbours' coins agree."""
    first, second = (torch.cat([one, one.abs()], -1) for one in (first, second))
    coins = _signs(first, second)
    agreement = (coins[:, 1:] * coins[:, :-1]).flatten(0, 1)
    order = _signs(first[:, 0], first[:, -1])
    return _is_unfair(agreement) or _is_unfair(order)


def _signs(first: Tensor, second: Tensor) -> Tensor:
    return (first > second).float() - (first < second).float()


def _is_unfair(signs: Tensor) -> bool:
    """In any column of [tosses, numbers]. A tie is 0, and no toss."""
    return bool((signs.sum(0).abs() > LIMIT * signs.abs().sum(0).sqrt()).any())
