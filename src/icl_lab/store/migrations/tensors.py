"""Giving the tensors in stored weights and checkpoints the names that they have today."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import torch
from torch import Tensor, nn

Tensors = dict[str, Tensor]

STACKS = ("layers", "encoder", "decoder")
# What stood for `.mixer.` in a weight's name: in models of points or tokens, and of arithmetic.
MIXER_SPELLINGS = (".", ".attention.")
# What stood for `codec.`: in causal models of points, in arithmetic, and in the others.
CODEC_SPELLINGS = ("layout.", "tokens.", "")

# The order in which format 1's built-in networks held their parts. It never changes.
_OF_ARITHMETIC = "eos answer_places codec out layers encoder previous decoder"
_OF_OTHER_TASKS = "prior_gain codec positions layers norm out"
_OF_BLOCK = "attention_norm mixer cross mlp_norm up down conv"
_OF_ATTENTION = "own rnn qkv q kv mix relative"
_OF_MATRIX_MIXER = "skip mix qkv qk v to_beta gate decay"
_OF_LEAVES = "x_in y_in symbols places step_bias log_rate to_step weight bias"
_MATRIX_MIXERS = ("linear", "mamba2", "delta", "gated_delta")


def upgraded_weights(stored: Mapping[str, Tensor], network: nn.Module) -> Tensors:
    """Return `stored` under the names of `network`. Any that it has no place for are kept."""
    todays = _todays_names(network)
    return {todays.get(name, name): weight for name, weight in stored.items()}


def _todays_names(network: nn.Module) -> dict[str, str]:
    """Return the name of each weight of `network`, by the other names that it may be stored as."""
    names, todays = network.state_dict().keys(), dict[str, str]()
    for name in names:
        part, _, rest = name.partition(".")
        if part == "codec":
            todays |= {spelling + rest: name for spelling in CODEC_SPELLINGS}
        elif part in STACKS:
            todays |= {name.replace(".mixer.", spelling): name for spelling in MIXER_SPELLINGS}
    return {old: name for old, name in todays.items() if old not in names}


def with_owner(checkpoint: Tensors, run_number: int) -> Tensors:
    """Return a checkpoint that names its run. One of release 0.1 named none, and is taken to belong
    to the run whose folder it lies in."""
    return {"run": torch.tensor(run_number)} | checkpoint


def upgraded_checkpoint(
    stored: Mapping[str, Tensor],
    network: nn.Module,
    optimized: Mapping[str, Collection[str]],
    config: Mapping[str, Any],
) -> Tensors:
    """Return a checkpoint with today's names. Format 1 knew a weight's optimiser state by its
    place in a list. `optimized` has the names of the weights that each optimiser updates."""
    state, todays = dict(stored), _todays_names(network)
    for part in ("network/", "best/"):
        weights = {key.removeprefix(part): state.pop(key) for key in stored if key.startswith(part)}
        state |= {
            part + name: weight for name, weight in upgraded_weights(weights, network).items()
        }
    for key in filter(None, (re.fullmatch(r"(optimizers/\w+)/(.+)/(.+)", key) for key in stored)):
        state[f"{key[1]}/{todays.get(key[2], key[2])}/{key[3]}"] = state.pop(key[0])
    for optimizer, names in optimized.items():
        by_place = [re.fullmatch(rf"{optimizer}/(\d+)/(.+)", key) for key in stored]
        order = _order_in(optimizer, names, network, config) if any(by_place) else []
        for key in filter(None, by_place):
            state[f"optimizers/{optimizer}/{order[int(key[1])]}/{key[2]}"] = state.pop(key[0])
    return state


def _order_in(
    optimizer: str, names: Collection[str], network: nn.Module, config: Mapping[str, Any]
) -> list[str]:
    """Return `names` in the order in which that optimiser had them in format 1."""
    shapes = {name: weight.shape for name, weight in network.named_parameters() if name in names}
    order = sorted(shapes, key=lambda name: _place(name, config))
    if optimizer == "muon":  # Muon groups its matrices by shape
        groups = [shapes[name] for name in order]
        order.sort(key=lambda name: groups.index(shapes[name]))
    return order


def _place(name: str, config: Mapping[str, Any]) -> list[int]:
    """Return a key to sort weights by. It is the same for all those inside a module that is not
    the lab's, so they keep the order that their own code gives them."""
    first, *rest = name.split(".")
    if first == "model":  # a user's network, or a pretrained one
        return []
    is_arithmetic = config["data"]["kind"] == "arithmetic"
    place = [(_OF_ARITHMETIC if is_arithmetic else _OF_OTHER_TASKS).split().index(first)]
    if first in STACKS:
        layer, part, *rest = rest
        place += [int(layer), _OF_BLOCK.split().index(part)]
        if part in ("mixer", "cross"):
            mixers = config["model"].get("mixer", "softmax")
            mixer = mixers if isinstance(mixers, str) else mixers[int(layer)]
            part, *rest = rest
            parts = _OF_MATRIX_MIXER if mixer in _MATRIX_MIXERS else _OF_ATTENTION
            place.append(parts.split().index(part))
            if part in ("own", "rnn"):
                return place
    return place + [_OF_LEAVES.split().index(part) for part in rest if part in _OF_LEAVES.split()]
