"""A network as a predictor."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from icl_lab.data.prompts import Answers, Prompts
from icl_lab.errors import InputError
from icl_lab.models.network import Network, Readable
from icl_lab.models.sites import Hook, hooked


@dataclass(frozen=True)
class ModelPredictor:
    """Answers in fp32, in passes of bounded size, with no graph kept."""

    network: Network
    hooks: Mapping[str, Hook] = field(default_factory=dict)
    in_one_pass: bool = False  # so that a hook sees the whole batch at once

    def with_hooks(self, hooks: Mapping[str, Hook]) -> "ModelPredictor":
        """The same network with some sites read or replaced, which is a predictor again."""
        return replace(self, hooks={**self.hooks, **hooks})

    @contextmanager
    def _running(self) -> Iterator[None]:
        self.network.eval()
        with torch.no_grad(), hooked(self.network, self.hooks):
            yield

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        rows, columns = self.network.pass_shape(x.shape[1], queries.shape[1])
        if self.in_one_pass:
            rows, columns = len(x), max(1, queries.shape[1])
        predictions = torch.empty(queries.shape[:2], dtype=torch.float64)
        logits = torch.empty(queries.shape[:2]) if self.network.gives_logits else None
        with self._running():
            for row in range(0, len(x), rows):
                for column in range(0, queries.shape[1], columns):
                    some = slice(row, row + rows), slice(column, column + columns)
                    parts = x[some[0]], y[some[0]], queries[some]
                    answers = self.network.answer(*(part.to(self.network.device) for part in parts))
                    predictions[some] = answers.predictions
                    if logits is not None and answers.logits is not None:
                        logits[some] = answers.logits
        return Answers(predictions, logits)

    def losses(self, prompts: Prompts) -> Tensor:
        """One pass as in training, where a model that writes its answer is given the right one."""
        with self._running():
            return self.network.losses(prompts.to(self.network.device)).cpu()

    def states(self, x: Tensor, y: Tensor, query: Tensor) -> dict[str, Tensor]:
        """As `Readable.states`, on the CPU."""
        network = self.network
        if not isinstance(network, Readable):
            raise InputError("this kind of model cannot be probed")
        rows, _ = network.pass_shape(x.shape[1], 1)
        with self._running():
            passes = [
                network.states(*(part.to(network.device) for part in parts))
                for parts in zip(x.split(rows), y.split(rows), query.split(rows), strict=True)
            ]
        return {key: torch.cat([found[key].cpu() for found in passes]) for key in passes[0]}
