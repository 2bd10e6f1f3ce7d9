"""The arrays that a user's code gives."""

from typing import Any

import numpy as np
import torch
from torch import Tensor


def copied(given: Any) -> Tensor:
    """As a new tensor. Torch alone refuses a reversed NumPy view, such as `x[:, ::-1]`."""
    given = given.copy() if isinstance(given, np.ndarray) else given
    return torch.as_tensor(given).detach().clone()
