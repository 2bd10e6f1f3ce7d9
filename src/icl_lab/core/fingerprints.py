"""Fingerprints: a few numbers that summarise some prompts or answers, and so show when a change of
code moves them.

A hash would not do, since another processor rounds differently.
"""

from collections.abc import Iterable

import torch
from torch import Tensor

from icl_lab.core.prompts import Prompts

PROMPTS_KEPT = 2  # of a batch. In many more, rounding would now and then flip a label
FREQUENCIES = (0.7, 1.3, 2.9, 4.1)
RELATIVE_TOLERANCE, ABSOLUTE_TOLERANCE = 1e-3, 1e-4


def fingerprint(tensors: Iterable[Tensor]) -> Tensor:
    """Return a row for each tensor: its norm, and its projections on some fixed directions."""
    rows = []
    for tensor in tensors:
        numbers = tensor.detach().cpu().double().flatten().nan_to_num(0, 0, 0)
        # Chirps serve as random directions, and need no generator that an upgrade may change.
        squares = torch.arange(1, len(numbers) + 1, dtype=torch.float64).square()
        projections = [numbers @ (frequency * squares).cos() for frequency in FREQUENCIES]
        rows.append(torch.stack([numbers.norm(), *projections]))
    return torch.stack(rows)


def of_prompts(batches: Iterable[Prompts]) -> Tensor:
    """Return the fingerprint of the first prompts of each batch."""
    firsts = [batch.rows(slice(PROMPTS_KEPT)) for batch in batches]
    parts = zip(*((*prompts.inputs, prompts.targets) for prompts in firsts), strict=True)
    return fingerprint(torch.cat([tensor.double().flatten() for tensor in part]) for part in parts)


def differ(kept: Tensor, now: Tensor) -> bool:
    """Return whether a fingerprint has moved by more than rounding explains."""
    tolerance = RELATIVE_TOLERANCE * kept[:, :1] + ABSOLUTE_TOLERANCE
    return bool(((kept - now).abs() > tolerance).any())
