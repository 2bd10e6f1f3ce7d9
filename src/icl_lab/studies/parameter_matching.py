"""Resizing a study's models, so that all have about the same number of parameters."""

from bisect import bisect_left
from collections.abc import Callable
from typing import Any

from icl_lab.config.overrides import assign
from icl_lab.errors import InputError
from icl_lab.models.stack import StackSettings
from icl_lab.runs.run_file import parse_run

TOLERANCE = 0.05


def with_parameters(keys: dict[str, Any], target: int) -> dict[str, Any]:
    """Return a run file's keys, resized to about `target` parameters.

    They get another `mlp_width`, which leaves the mixers as they were written and moves the count
    in small steps. A model without that key gets another width.
    """
    model = parse_run(keys).model
    if isinstance(model, StackSettings) and model.mlp != "none":
        if model.mlp_width:
            raise InputError("model.mlp_width would have no effect: match_parameters sets it")
        keys = _nearest(keys, "model.mlp_width", 1, target)
    elif hasattr(model, "width") and hasattr(model, "heads"):
        step = model.heads
        if isinstance(model, StackSettings) and not model.has_heads:
            step = 1
        elif isinstance(model, StackSettings) and model.encoding == "rotary":
            step *= 2
        keys = _nearest(keys, "model.width", step, target)
    if abs((count := _count(keys)) - target) > TOLERANCE * target:
        raise InputError(
            f"match_parameters is {target:,}, and the nearest that this model comes is {count:,}, "
            f"over {TOLERANCE:.0%} away. Change its width, layers or heads"
        )
    return keys


def _count(keys: dict[str, Any]) -> int:
    if (count := parse_run(keys).sizes().parameters) is None:
        raise InputError("match_parameters cannot count or resize a pretrained model")
    return count


def _nearest(keys: dict[str, Any], path: str, step: int, target: int) -> dict[str, Any]:
    """Return `keys` with the multiple of `step` at `path` that comes nearest to `target`
    parameters."""

    def resized(multiple: int) -> dict[str, Any]:
        return assign(keys, {path: multiple * step})

    above = _first_to_reach(target, lambda multiple: _count(resized(multiple)))
    around = resized(max(above - 1, 1)), resized(above)
    return min(around, key=lambda candidate: abs(_count(candidate) - target))


def _first_to_reach(target: int, rising: Callable[[int], int]) -> int:
    """Return the least positive number at which the function `rising` reaches `target`."""
    high = 1
    while rising(high) < target:
        high *= 2
    return bisect_left(range(high), target, lo=high // 2 + 1, key=rising) if high > 1 else 1
