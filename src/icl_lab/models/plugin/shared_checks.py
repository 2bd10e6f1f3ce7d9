"""What the checks of a user's model and of a user's mixer share."""

import torch
from torch import Tensor, nn

from icl_lab.core.streams import Stream
from icl_lab.plugins.plugin import Plugin

TOLERANCE = 1e-5  # of the largest output, for kernels such as the FFT that round across places
CHUNK_LENGTHS = (100, 128)  # a long chunk's length is likely to be a multiple of one of these


def has_moved(before: Tensor, after: Tensor) -> Tensor:
    """Return whether each output differs by more than rounding."""
    size = max(1.0, float(before.abs().max()))
    return ~after.isclose(before, rtol=TOLERANCE, atol=TOLERANCE * size)


def places_to_try(count: int, most: int, rows: int, stream: Stream) -> Tensor:
    """Choose where to look for a leak, one place for each row of each pass: [passes, rows, 1].

    Up to `most`, that is each of the `count` places. Beyond that it is the first ones, as many
    that are drawn, the last one, and those at the edges of long chunks.
    """
    places = torch.arange(count)
    if count > most:
        half = most // 2
        is_tried = (places < half) | (places == count - 1)
        is_tried[half + stream.permutation(count - half)[:half]] = True
        for length in CHUNK_LENGTHS:
            is_tried |= (places + 1) % length < 2
        places = places[is_tried]
    passes = -(-len(places) // rows)
    return places[torch.arange(passes * rows) % max(len(places), 1)].view(passes, rows, 1)


def continuous_weights(module: nn.Module) -> list[nn.Parameter]:
    """Return the parameters that noise can be added to: not tables of indices, or masks."""
    return [
        weight
        for weight in module.parameters()
        if weight.is_floating_point() or weight.is_complex()
    ]


def check_storable(module: nn.Module, plugin: Plugin) -> None:
    """Refuse weights that the first checkpoint would fail on."""
    for name, value in module.state_dict().items():
        if isinstance(value, Tensor) and value.is_complex() and value.dtype != torch.complex64:
            raise plugin.refusal(
                f"has {name} in {value.dtype}, which safetensors cannot store. Use torch.complex64"
            )
