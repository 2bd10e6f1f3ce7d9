"""The distributions of x. The built-in ones have mean 0 and a mean square of 1 a coordinate."""

import math
from collections.abc import Callable
from functools import cache
from typing import Annotated

import torch
from pydantic import AfterValidator
from torch import Tensor

from icl_lab.core.arrays import as_float64
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.errors import unknown
from icl_lab.plugins import registry
from icl_lab.plugins.loading import users_code
from icl_lab.plugins.registry import INPUTS


def stretches(spreads: Tensor, stream: Stream, count: int) -> Tensor:
    """[count, dim, dim], which scale x by `spreads` along random axes, and keep its mean square."""
    dim = len(spreads)
    spreads = spreads * (dim / spreads.square().sum()) ** 0.5
    axes = torch.linalg.qr(stream.normal(count, dim, dim)).Q
    return axes * spreads @ axes.mT


@cache
def _skew(dim: int) -> Tensor:
    """The same for every prompt and every seed."""
    return stretches(1 / torch.arange(1.0, dim + 1), Stream(SHARED_SEED, "skewed inputs"), 1)[0]


def _skewed(stream: Stream, *shape: int) -> Tensor:
    x = stream.normal(*shape)
    return x @ _skew(shape[-1]).to(x.device)


BUILT_IN_INPUTS: dict[str, Callable[..., Tensor]] = {
    "normal": lambda stream, *shape: stream.normal(*shape),
    "uniform": lambda stream, *shape: (2 * stream.uniform(*shape) - 1) * 3**0.5,
    "skewed": _skewed,
    "signs": lambda stream, *shape: torch.where(stream.uniform(*shape) < 0.5, -1.0, 1.0),
}


def draw_inputs(name: str, stream: Stream, *shape: int) -> Tensor:
    """Independent points, along the last axis of `shape`."""
    if name in BUILT_IN_INPUTS:
        return BUILT_IN_INPUTS[name](stream, *shape)
    plugin, count, dim = registry.find(INPUTS, name), math.prod(shape[:-1]), shape[-1]
    if not count:
        return torch.empty(shape)
    with users_code(plugin.function):
        x = as_float64(plugin.function(stream.generator, count, dim)).float()
    if x.shape != (count, dim):
        raise plugin.refusal(f"gives shape {list(x.shape)}, and must give [{count}, {dim}]")
    if not x.isfinite().all():
        raise plugin.refusal("gives NaN or infinity")
    return x.reshape(shape)


def _known_name(written: str) -> str:
    if written.casefold() in BUILT_IN_INPUTS:
        return written.casefold()
    if not (name := registry.own_name(INPUTS, written)):
        raise unknown("inputs", written, [*BUILT_IN_INPUTS, *registry.names(INPUTS)])
    return name


InputsName = Annotated[str, AfterValidator(_known_name)]
