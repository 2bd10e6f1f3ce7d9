"""The prompts of arithmetic: solved equations as the context, and unsolved ones as queries."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from torch import Tensor

from icl_lab.core.prompts import Points
from icl_lab.core.spaces import Space
from icl_lab.tasks.arithmetic.notation import NOTATIONS


@dataclass(frozen=True)
class Equations(Points):
    """Points whose x are the operands, and whose label is the whole number z."""

    notation: str = "digits"  # of their text

    @property
    def tasks(self) -> Tensor:
        """Each prompt's coefficients, [batch, variables]."""
        assert self.parameters is not None
        return self.parameters

    def lines(self, x_space: Space, y_space: Space) -> Iterator[dict[str, Any]]:
        """Yield a line for each query, since the text of a prompt has one."""
        parts = self.x, self.y, self.queries, self.targets, self.tasks
        for x, y, queries, targets, task in zip(*(part.tolist() for part in parts), strict=True):
            for query, target in zip(queries, targets, strict=True):
                prompt = {"x": x, "y": y, "queries": [query], "targets": [target]}
                text = NOTATIONS[self.notation].prompt(x, y, query)
                yield prompt | {"task": task, "text": text, "parameters": task}
