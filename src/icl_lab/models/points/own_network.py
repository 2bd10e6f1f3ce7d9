"""A user's torch module, in the field's usual form, as a network of the lab."""

from collections import Counter
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from icl_lab.core.prompts import Answers, Points
from icl_lab.core.spaces import LabelSpace
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.task import Task
from icl_lab.models.network import Network
from icl_lab.models.sites import Place, hooked, places_in, sites
from icl_lab.plugins.loading import users_code
from icl_lab.plugins.plugin import Plugin


class OwnNetwork(Network):
    def __init__(self, plugin: Plugin, data: Task, options: dict[str, Any]) -> None:
        super().__init__(data)
        assert isinstance(data.y_space, LabelSpace)
        self.plugin, self.labels = plugin, data.y_space
        if self.labels.width > 1:
            options = {**options, "classes": self.labels.width}
        with users_code(plugin.function):
            self.model: nn.Module = plugin.function(data.dim, **options)

    def forward(self, x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
        return self._of_points_and_queries(x, y, queries)[:, x.shape[1] :]

    def answer(self, *inputs: Tensor) -> Answers:
        return self.labels.decode(self(*inputs))

    def losses(self, prompts: Points) -> Tensor:
        targets = prompts.training_targets
        outputs = self._of_points_and_queries(*prompts.inputs)[:, -targets.shape[1] :]
        return self.labels.loss(outputs.float(), targets).mean(1)

    def _of_points_and_queries(self, x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
        """Each query ends a prompt of its own, where its label is 0."""
        count = queries.shape[1]
        xs = torch.cat([x.repeat_interleave(count, 0), queries.flatten(0, 1)[:, None]], 1)
        ys = F.pad(y.to(x.dtype), (0, 1)).repeat_interleave(count, 0)
        if self.training:
            outputs = self.outputs(xs, ys)
        else:  # a model that is random here too still gives the same scores each time
            with Stream(SHARED_SEED, "evaluation").seeding_torch(xs.device):
                outputs = self.outputs(xs, ys)
        outputs = outputs.unflatten(0, (len(x), count))
        return torch.cat([outputs[:, 0, :-1], outputs[:, :, -1]], 1)

    def outputs(self, xs: Tensor, ys: Tensor) -> Tensor:
        """Of the user's own `forward`."""
        with users_code(self.plugin.function):
            outputs = self.model(xs, ys)
        expected = [*ys.shape, *(self.labels.logit_shape() or ())]
        if (shape := list(getattr(outputs, "shape", ()))) != expected:
            raise self.plugin.refusal(f"gives shape {shape}, and must give {expected}")
        return outputs

    def pass_shape(self, points: int, queries: int) -> tuple[int, int]:
        prompts = max(1, 4 * self.tokens_in_pass() // (points + 1))
        return max(1, prompts // max(queries, 1)), prompts

    def hidden_matrices(self) -> list[nn.Parameter]:
        """Any that is not as narrow as an input or an output."""
        return [w for w in self.parameters() if w.ndim == 2 and min(w.shape) >= 32]

    @cached_property
    def site_names(self) -> list[str]:
        """A site that one pass visits several times has a name for each visit. The visits are
        counted on a made-up prompt, since a real one may need the plug-in of its task."""
        paths, visits = list(sites(self)), Counter[str]()
        if not paths:
            return []

        def count(path: str, _value: Tensor) -> None:
            visits[path] += 1

        points = self.task.context_points
        x = Stream(SHARED_SEED, "sites").normal(2, points + 1, self.task.dim).to(self.device)
        self.eval()
        with torch.no_grad(), hooked(self, {path: partial(count, path) for path in paths}):
            self(x[:, :points], x.new_zeros(2, points), x[:, points:])
        return [
            f"{path}.{visit}" if visits[path] > 1 else path
            for path in paths
            for visit in range(max(1, visits[path]))
        ]

    def places(self, points: int) -> list[Place]:
        first = -self._query_tokens
        return places_in(self.site_map.residuals, context=slice(first), queries=slice(first, None))

    @cached_property
    def _query_tokens(self) -> int:
        """How many tokens end a row, from the first one that changes with the query's x."""
        example, site = self.example(), next(iter(self.site_map.residuals.values()))
        moved = example.with_tensors(queries=example.queries + 1)
        before, after = (self.activations([site], prompts)[site] for prompts in (example, moved))
        has_changed = ~before.isclose(after, atol=1e-6).all(-1).all(0)  # [tokens]
        if not has_changed.any():
            raise self.plugin.refusal(f"has no token at {site} that depends on the query")
        return len(has_changed) - int(has_changed.nonzero()[0])
