"""Checking a user's prompt, and finding the kind of data that it is."""

from collections.abc import Sequence
from contextlib import suppress
from typing import Annotated, Any

import torch
from pydantic import BaseModel, ConfigDict, Field, ValidationError
from torch import Tensor

from icl_lab.config.settings import explain
from icl_lab.data.notation import MAX_DIGITS
from icl_lab.data.points import MAX_POINTS
from icl_lab.errors import InputError

# Far beyond any input, and small enough that its square fits fp32.
LARGEST = 10**MAX_DIGITS
Number = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]


class GivenPrompt(BaseModel):
    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    x: list[list[Number]]
    y: list[Number]
    queries: list[list[Number]]


def checked_prompt(
    keys: Any, dim: int | None, kinds: Sequence[str]
) -> tuple[str, tuple[Tensor, Tensor, Tensor]]:
    """The first of `kinds` that it can be, and its x, y and queries, each a batch of one."""
    try:
        line = GivenPrompt.model_validate(keys)
    except ValidationError as error:
        raise InputError(explain(error)) from None
    taker = "the model takes" if dim else "this line needs"
    dim = dim or max(1, len([*line.x, *line.queries, []][0]))
    if len(line.x) != len(line.y):
        raise InputError(f"x has {len(line.x)} points and y has {len(line.y)} labels")
    for key, points in (("x", line.x), ("queries", line.queries)):
        for index, point in enumerate(points):
            if len(point) != dim:
                raise InputError(f"{key}.{index} has width {len(point)}, and {taker} {dim}")
    x, queries = (
        torch.tensor(points, dtype=torch.float64).reshape(1, len(points), dim)
        for points in (line.x, line.queries)
    )
    return first_kind(kinds, x, torch.tensor([line.y], dtype=torch.float64), queries)


def first_kind(
    kinds: Sequence[str], x: Tensor, y: Tensor, queries: Tensor
) -> tuple[str, tuple[Tensor, Tensor, Tensor]]:
    """The first of `kinds` that a batch in float64 can be, and the batch in that kind's types."""
    if x.shape[1] > MAX_POINTS:
        raise InputError(f"a context of {x.shape[1]} points is too long: at most {MAX_POINTS:,}")
    for kind in kinds[:-1]:
        with suppress(InputError):
            return kind, _as_kind(kind, x, y, queries)
    return kinds[-1], _as_kind(kinds[-1], x, y, queries)


def _as_kind(kind: str, x: Tensor, y: Tensor, queries: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    if kind == "arithmetic":
        return _whole("x", x), _whole("y", y), _whole("queries", queries)
    if kind == "regression":  # a user's predictor may need every digit
        return x, y, queries
    if len(strays := ((y != 0) & (y != 1)).nonzero()):
        row, index = strays[0].tolist()
        raise InputError(f"y.{index} is {y[row, index]:g}, and a label is 0 or 1")
    return x.float(), y.float(), queries.float()


def _whole(key: str, numbers: Tensor) -> Tensor:
    if len(broken := numbers[numbers % 1 != 0]):
        raise InputError(f"{key} has {float(broken[0])}, and arithmetic takes whole numbers")
    return numbers.long()
