"""A user's torch module, in the field's usual form, as a network of the lab."""

from abc import abstractmethod
from collections import Counter
from contextlib import nullcontext
from functools import cached_property, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from icl_lab.core.answers import Answers
from icl_lab.core.prompts import UNSCORED, Inputs, Points, Sequences
from icl_lab.core.spaces import LabelSpace
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.task import Task
from icl_lab.models.network import Network, TargetLoss
from icl_lab.models.sites import Place, hooked, places_in, sites
from icl_lab.plugins.loading import users_code
from icl_lab.plugins.plugin import Plugin


class PluginNetwork(Network):
    """Wraps a user's module, and checks the shape of what it returns."""

    def __init__(self, plugin: Plugin, task: Task, size: int, options: dict[str, Any]) -> None:
        super().__init__(task)
        assert isinstance(task.y_space, LabelSpace)
        self.plugin, self.labels = plugin, task.y_space
        with users_code(plugin.function):
            self.model: nn.Module = plugin.function(size, **options)

    @abstractmethod
    def arguments(self, prompts: Any) -> Inputs:
        """Return training prompts as the arguments of the user's `forward`."""

    @abstractmethod
    def made_up_inputs(self) -> Inputs:
        """Return two prompts as long as training's. Real ones may need the task's plug-in."""

    def outputs(self, *arguments: Tensor) -> Tensor:
        """Call the user's `forward`, and check the shape of what it returns."""
        with users_code(self.plugin.function):
            outputs = self.model(*arguments)
        expected = [*arguments[-1].shape, *(self.labels.logit_shape() or ())]
        if (shape := list(getattr(outputs, "shape", ()))) != expected:
            raise self.plugin.refusal(f"gives shape {shape}, and must give {expected}")
        return outputs

    def repeatable_outputs(self, *arguments: Tensor) -> Tensor:
        """Return `outputs`. A model that is random in evaluation too gets a fixed seed there."""
        seeded = Stream(SHARED_SEED, "evaluation").seeding_torch
        with nullcontext() if self.training else seeded(arguments[0].device):
            return self.outputs(*arguments)

    def answer(self, *inputs: Tensor) -> Answers:
        return self.labels.decode(self(*inputs))

    def hidden_matrices(self) -> list[nn.Parameter]:
        """Return each matrix that is not as narrow as an input or an output."""
        return [w for w in self.parameters() if w.ndim == 2 and min(w.shape) >= 32]

    @cached_property
    def site_names(self) -> list[str]:
        """A site that one pass visits several times has a name for each visit."""
        paths, visits = list(sites(self)), Counter[str]()
        if not paths:
            return []

        def count(path: str, _value: Tensor) -> None:
            visits[path] += 1

        self.eval()
        with torch.no_grad(), hooked(self, {path: partial(count, path) for path in paths}):
            self(*(part.to(self.device) for part in self.made_up_inputs()))
        return [
            f"{path}.{visit}" if visits[path] > 1 else path
            for path in paths
            for visit in range(max(1, visits[path]))
        ]


class PluginPointNetwork(PluginNetwork):
    """Wraps a user's `forward(xs, ys)`. Each query ends a prompt of its own, where its label is
    0."""

    def __init__(self, plugin: Plugin, task: Task, options: dict[str, Any]) -> None:
        assert isinstance(task.y_space, LabelSpace)
        classes = {"classes": task.y_space.width} if task.y_space.width > 1 else {}
        super().__init__(plugin, task, task.x_space.dim, options | classes)

    def arguments(self, prompts: Points) -> Inputs:
        return torch.cat([prompts.x, prompts.queries], 1), F.pad(prompts.y, (0, 1))

    def made_up_inputs(self) -> Inputs:
        points = self.task.context_points
        x = Stream(SHARED_SEED, "sites").normal(2, points + 1, self.task.x_space.dim)
        return x[:, :points], x.new_zeros(2, points), x[:, points:]

    def forward(self, x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
        return self._of_points_and_queries(x, y, queries)[:, x.shape[1] :]

    def losses(self, prompts: Points, loss: TargetLoss | None = None) -> Tensor:
        targets = prompts.training_targets
        outputs = self._of_points_and_queries(*prompts.inputs)[:, -targets.shape[1] :]
        return (loss or self.labels.loss)(outputs.float(), targets).mean(1)

    def _of_points_and_queries(self, x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
        count = queries.shape[1]
        xs = torch.cat([x.repeat_interleave(count, 0), queries.flatten(0, 1)[:, None]], 1)
        ys = F.pad(y.to(x.dtype), (0, 1)).repeat_interleave(count, 0)
        outputs = self.repeatable_outputs(xs, ys).unflatten(0, (len(x), count))
        return torch.cat([outputs[:, 0, :-1], outputs[:, :, -1]], 1)

    def pass_shape(self, points: int, queries: int) -> tuple[int, int]:
        prompts = max(1, 4 * self.tokens_in_pass() // (points + 1))
        return max(1, prompts // max(queries, 1)), prompts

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


class PluginTokenNetwork(PluginNetwork):
    """Wraps a user's `forward(tokens)`, as a language model has it."""

    def __init__(self, plugin: Plugin, task: Task, options: dict[str, Any]) -> None:
        assert isinstance(task.y_space, LabelSpace)
        super().__init__(plugin, task, task.y_space.width, options)

    def arguments(self, prompts: Sequences) -> Inputs:
        return (prompts.tokens,)

    def made_up_inputs(self) -> Inputs:
        return (torch.zeros(2, self.task.prompt_length, dtype=torch.long),)

    def forward(self, *pieces: Tensor) -> Tensor:
        return self.repeatable_outputs(torch.cat(pieces, 1))[:, -pieces[-1].shape[1] :]

    def losses(self, prompts: Sequences, loss: TargetLoss | None = None) -> Tensor:
        targets = prompts.training_targets
        is_scored = targets != UNSCORED
        losses = (loss or self.labels.loss)(self(prompts.tokens).float(), targets.clamp_min(0))
        return losses.where(is_scored, 0).sum(1) / is_scored.sum(1)

    def pass_shape(self, points: int, queries: int) -> tuple[int, int]:
        """Return a shape that keeps all of a sequence's queries in one pass, since a query sees
        those before it."""
        return max(1, self.tokens_in_pass() // max(1, points + queries)), max(1, queries)

    def places(self, points: int) -> list[Place]:
        """Return the places in a prompt of one query, whose token ends a row whatever the model
        puts before a sequence."""
        return places_in(self.site_map.residuals, context=slice(-1), queries=slice(-1, None))
