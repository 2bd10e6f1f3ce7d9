"""An optimiser's state as named tensors, which a checkpoint stores without pickling anything.

    WEIGHT/KEY          `optimizer.state[weight][KEY]`, under that weight's name in the network
    :group N/KEY        `optimizer.param_groups[N][KEY]`
    :attributes/KEY     `optimizer.KEY`

A Python number is stored as a tensor of no dimensions, and None as an empty one. Their names end in
`=`, so that they come back as what they were.
"""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from icl_lab.errors import InputError

Storable = Tensor | float | int | np.number | None
PLAIN = "="


def weight_names(optimizer: Optimizer, network: nn.Module) -> list[str]:
    """Return the names of the weights that `optimizer` updates, in its own order."""
    name_of = _names_by_weight(network)
    return [name_of[weight] for group in optimizer.param_groups for weight in group["params"]]


def saved_state(optimizer: Optimizer, network: nn.Module, with_settings: bool) -> dict[str, Tensor]:
    """Return the state that `optimizer` has for each weight. `with_settings` adds the numbers in
    its groups and its attributes, where a user's optimiser may count steps or adapt a rate."""
    name_of, values = _names_by_weight(network), {}
    for weight, of_weight in optimizer.state.items():
        if weight not in name_of:
            raise InputError(f"it keeps state[{weight!r:.40}], and the keys there must be weights")
        for key, value in of_weight.items():
            if not isinstance(value, Storable):
                raise InputError(
                    f"its state {key!r} is a {type(value).__name__}, and a checkpoint holds only "
                    "tensors and numbers"
                )
            values[f"{name_of[weight]}/{key}"] = value
    for place, settings in _settings_of(optimizer).items() if with_settings else ():
        values |= {f"{place}/{k}": v for k, v in settings.items() if isinstance(v, Storable)}
    return {
        path if isinstance(value, Tensor) else path + PLAIN: _as_tensor(value)
        for path, value in values.items()
    }


def restore_state(optimizer: Optimizer, network: nn.Module, saved: Mapping[str, Tensor]) -> None:
    """Give a new `optimizer` the state that `saved_state` returned."""
    by_place: dict[str, dict[str, Any]] = defaultdict(dict)
    for path, tensor in saved.items():
        place, _, key = path.rpartition("/")
        value = _as_number(tensor) if key.endswith(PLAIN) else tensor
        by_place[place][key.removesuffix(PLAIN)] = value

    name_of, settings = _names_by_weight(network), _settings_of(optimizer)
    names = weight_names(optimizer, network)
    by_index = {names.index(name): by_place[name] for name in by_place if name not in settings}
    optimizer.load_state_dict(optimizer.state_dict() | {"state": by_index})
    # That has put each tensor on its device, but has also cast it to the dtype of its weight.
    for weight, loaded in optimizer.state.items():
        for key, value in by_place[name_of[weight]].items():
            if isinstance(value, Tensor) and value.dtype != loaded[key].dtype:
                loaded[key] = value.to(loaded[key].device)

    device = next(iter(name_of)).device
    for place, values in _settings_of(optimizer).items():  # loading has replaced the groups
        for key, value in by_place[place].items():
            values[key] = value.to(device) if isinstance(value, Tensor) else value


def _names_by_weight(network: nn.Module) -> dict[Tensor, str]:
    return {weight: name for name, weight in network.named_parameters()}


def _settings_of(optimizer: Optimizer) -> dict[str, dict[str, Any]]:
    groups = {f":group {index}": group for index, group in enumerate(optimizer.param_groups)}
    return groups | {":attributes": vars(optimizer)}


def _as_tensor(value: Storable) -> Tensor:
    if isinstance(value, Tensor):
        return value
    return torch.empty(0) if value is None else torch.from_numpy(np.array(value))  # in 64 bits


def _as_number(tensor: Tensor) -> float | None:
    return tensor.item() if tensor.numel() else None
