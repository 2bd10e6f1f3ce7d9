"""Stored prompts, and their fingerprints, from when a sequence of tokens was kept as points."""

from torch import Tensor

from icl_lab.core.prompts import Prompts, Sequences


def upgraded_prompts(stored: dict[str, Tensor], prompt_type: type[Prompts]) -> dict[str, Tensor]:
    """Return the tensors of a batch under the names of the fields of `prompt_type`."""
    tensors = {name: part for name, part in stored.items() if name != "tasks"}  # the parameters
    if prompt_type is Sequences and "x" in tensors:
        del tensors["y"]  # all zeros
        tensors["context"], tensors["queries"] = tensors.pop("x")[..., 0], stored["queries"][..., 0]
        tensors["context_targets"] = tensors.pop("clean_y")
    return tensors


def upgraded_fingerprint(stored: Tensor, todays: Tensor) -> Tensor:
    """Return the fingerprint of a test's prompts without the row that sequences had for `y`."""
    return stored[[0, 2, 3]] if (len(stored), len(todays)) == (4, 3) else stored
