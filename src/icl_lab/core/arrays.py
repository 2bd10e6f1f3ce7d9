"""Converting between tensors and the arrays that a user, or a user's code, hands over or reads."""

from typing import Any

import numpy as np
import pandas as pd
import torch
from torch import Tensor

_NO_REAL_NUMBERS = {
    "c": "complex numbers",
    "M": "dates",
    "m": "durations",
    "S": "text",
    "U": "text",
}


def as_float64(values: Any) -> Tensor:
    """Copy a tensor, an array, a DataFrame or nested lists of them into a new tensor on the CPU.

    A missing or masked value becomes NaN. Raise TypeError or ValueError for anything that is no
    array of real numbers.
    """
    array = np.asarray(_for_numpy(values))
    if array.dtype.kind in _NO_REAL_NUMBERS:
        raise TypeError(f"it holds {_NO_REAL_NUMBERS[array.dtype.kind]}")
    if array.dtype == object:  # as a DataFrame with nullable or mixed columns gives
        for item in array.flat:
            if isinstance(item, str) or (item is None and not array.ndim):
                raise TypeError(f"it holds {item!r:.60}")
        array = np.where(pd.isna(array), np.nan, array)
    return torch.from_numpy(np.array(array, dtype=np.float64, order="C"))


def shortest_floats(values: Tensor) -> list[Any]:
    """Return `values` as lists, with no more digits than it takes to read them back exactly."""
    return list(np.asarray(values).astype(str).astype(float).tolist())


def _for_numpy(values: Any) -> Any:
    if isinstance(values, Tensor):
        tensor = values.detach().cpu()
        return (tensor if tensor.is_complex() else tensor.double()).numpy(force=True)
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, values.data)
    if isinstance(values, list | tuple):
        return [_for_numpy(item) for item in values]
    return values


def to_device(tensor: Tensor, device: torch.device) -> Tensor:
    """Return `tensor` on `device`. A copy to CUDA is queued behind the work there, and this process
    goes on. From ordinary, pageable memory it could wait for that work to end."""
    if device.type == "cuda" and tensor.is_cpu:
        return tensor.contiguous().pin_memory().to(device, non_blocking=True)
    return tensor.to(device)
