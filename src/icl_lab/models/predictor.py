"""A network as a predictor."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

import torch
from torch import Tensor

from icl_lab.core.answers import Answers
from icl_lab.core.prompts import Predictor, Prompts
from icl_lab.errors import InputError
from icl_lab.models.network import Network, States
from icl_lab.models.precision import fp32_products
from icl_lab.models.sites import Hook, hooked


@dataclass(frozen=True)
class ModelPredictor:
    """Answers with a network: in fp32, in passes of bounded size, and with no graph kept."""

    network: Network
    hooks: Mapping[str, Hook] = field(default_factory=dict)
    in_one_pass: bool = False  # so that a hook sees the whole batch at once

    def with_hooks(self, hooks: Mapping[str, Hook]) -> "ModelPredictor":
        """Return a predictor of the same network, with some more sites read or replaced."""
        return replace(self, hooks={**self.hooks, **hooks})

    @contextmanager
    def _running(self) -> Iterator[None]:
        self.network.eval()
        with torch.no_grad(), fp32_products(), hooked(self.network, self.hooks):
            yield

    def _on_device(self, part: Tensor) -> Tensor:
        """Move `part` to the network's device, in fp32 since MPS has no fp64."""
        return (part.float() if part.is_floating_point() else part).to(self.network.device)

    def predict(self, *inputs: Tensor) -> Answers:
        *context, queries = inputs
        points = context[0].shape[1]
        rows, columns = self.network.pass_shape(points, queries.shape[1])
        if self.in_one_pass:
            rows, columns = len(queries), max(1, queries.shape[1])
        predictions = torch.empty(queries.shape[:2], dtype=torch.float64)
        logit_shape = self.network.task.y_space.logit_shape()
        logits = None if logit_shape is None else torch.empty(*queries.shape[:2], *logit_shape)
        with self._running():
            for row in range(0, len(queries), rows):
                for column in range(0, queries.shape[1], columns):
                    some = slice(row, row + rows), slice(column, column + columns)
                    parts = *(part[some[0]] for part in context), queries[some]
                    answers = self.network.answer(*map(self._on_device, parts))
                    predictions[some] = answers.predictions.cpu()
                    if logits is not None and answers.logits is not None:
                        logits[some] = answers.logits.cpu()
        if logits is not None and not self.network.gives_probabilities(points):
            logits.fill_(torch.nan)
        return Answers(predictions, logits)

    def run_once(self, prompts: Prompts) -> Tensor:
        """Return the queries' outputs from one pass over `prompts`, on the network's device."""
        with self._running():
            return self.network.run_once(prompts.to(self.network.device))

    def activations(self, sites: Sequence[str], prompts: Prompts) -> dict[str, Tensor]:
        """Return what `sites` hold in one pass over `prompts`."""
        with self._running():
            return self.network.activations(sites, prompts)

    def states(self, prompts: Prompts) -> States:
        """Return what a probe reads of prompts with one query, on the CPU."""
        rows, _ = self.network.pass_shape(prompts.context_length, 1)
        # A model that writes in steps is fed its targets, and no state may rest on those.
        prompts = prompts.with_tensors(targets=torch.zeros_like(prompts.targets))
        passes: dict[str, dict[int, list[Tensor]]] = defaultdict(lambda: defaultdict(list))
        with self._running():
            for start in range(0, len(prompts), rows):
                some = prompts.rows(slice(start, start + rows)).to(self.network.device)
                for state, by_layer in self.network.states(some).items():
                    for layer, values in by_layer.items():
                        passes[state][layer].append(values.cpu())
        return {
            state: {layer: torch.cat(values) for layer, values in by_layer.items()}
            for state, by_layer in passes.items()
        }


def with_sites(predictor: Predictor) -> ModelPredictor:
    """Return `predictor` as a model, or raise InputError if it is none."""
    if not isinstance(predictor, ModelPredictor):
        raise InputError("this analysis needs a predictor with named sites")
    return predictor
