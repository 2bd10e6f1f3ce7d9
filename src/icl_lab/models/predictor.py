"""A network as a predictor."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import torch
from torch import Tensor

from icl_lab.data.prompts import Answers
from icl_lab.models.decoder import Decoder
from icl_lab.models.sites import Hook, hooked

# Points and queries in one pass. A CPU is fastest when the activations fit its cache.
CPU_PASS, ACCELERATOR_PASS = 2048, 65536


@dataclass(frozen=True)
class ModelPredictor:
    """Answers in fp32, in passes of bounded size, with no graph kept."""

    network: Decoder
    hooks: Mapping[str, Hook] = field(default_factory=dict)

    def with_hooks(self, hooks: Mapping[str, Hook]) -> "ModelPredictor":
        """The same network with some sites read or replaced, which is a predictor again."""
        return ModelPredictor(self.network, {**self.hooks, **hooks})

    @torch.no_grad()
    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        device = next(self.network.parameters()).device
        budget = CPU_PASS if device.type == "cpu" else ACCELERATOR_PASS
        points = x.shape[1]
        rows = max(1, budget // max(1, points + queries.shape[1]))
        logits = torch.empty(queries.shape[:2])
        with hooked(self.network, self.hooks):
            for row in range(0, len(x), rows):
                for column in range(0, queries.shape[1], budget):
                    some = slice(row, row + rows), slice(column, column + budget)
                    parts = x[some[0]], y[some[0]], queries[some]
                    logits[some] = self.network(*(part.to(device) for part in parts))[:, points:]
        return Answers.from_logits(logits)
