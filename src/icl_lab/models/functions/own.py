"""A user's own model, which is a torch module in the field's usual form."""

from pathlib import Path
from typing import Any

import torch
from pydantic import Field
from torch import Tensor, nn
from torch.nn import functional as F

from icl_lab.data.points import PointData
from icl_lab.data.streams import SHARED_SEED, Stream
from icl_lab.models.functions.outputs import PointNetwork
from icl_lab.models.settings import ModelSettings
from icl_lab.models.sites import Place
from icl_lab.plugins.loading import users_code
from icl_lab.plugins.registry import MODEL, Plugin, find


class OwnModel(ModelSettings):
    training = {"optimizer": "adam"}

    options: dict[str, Any] = Field({}, description="Keyword arguments for its class.")

    @property
    def label(self) -> str:
        return ", ".join([self.kind, *(f"{key} {value}" for key, value in self.options.items())])

    def cost(self, data: PointData, points: int, queries: int) -> float:
        return 4e5 * (points + 1) * queries  # a guess, which a dry run scales by a timed step

    def build(self, data: PointData, blueprint: Path | None = None) -> "OwnNetwork":
        return OwnNetwork(find(MODEL, self.kind), data, self.options)

    def check_causal(self, data: PointData) -> None:
        """With its weights disturbed, since a new model may well ignore its input."""
        stream = Stream(SHARED_SEED, "causal")
        with stream.seeding_torch(), torch.no_grad():
            network, prompts = self.build(data).eval(), data.sample(2, stream)
            for weight in network.parameters():
                weight.add_(0.1 * torch.randn_like(weight))
            before = network(prompts.x, prompts.y, prompts.queries)
            for point in range(0, data.context_points, max(1, data.points // 8)):
                y = torch.cat([prompts.y[:, :point], 1 - prompts.y[:, point:]], 1)
                after = network(prompts.x, y, prompts.queries)
                if not after[:, : point + 1].allclose(before[:, : point + 1], atol=1e-5):
                    raise network.plugin.refusal(
                        "lets a prediction see its own label or a later one"
                    )


class OwnNetwork(PointNetwork):
    def __init__(self, plugin: Plugin, data: PointData, options: dict[str, Any]) -> None:
        super().__init__(data)
        self.plugin = plugin
        with users_code(plugin.function):
            self.model: nn.Module = plugin.function(data.dim, **options)

    def forward(self, x: Tensor, y: Tensor, queries: Tensor) -> Tensor:
        """Each query ends a prompt of its own, where its label is 0."""
        count = queries.shape[1]
        xs = torch.cat([x.repeat_interleave(count, 0), queries.flatten(0, 1)[:, None]], 1)
        ys = F.pad(y, (0, 1)).repeat_interleave(count, 0)
        with users_code(self.plugin.function):
            outputs = self.model(xs, ys)
        if (shape := getattr(outputs, "shape", ())) != ys.shape:
            raise self.plugin.refusal(f"gives shape {list(shape)}, and must give {list(ys.shape)}")
        outputs = outputs.unflatten(0, (len(x), count))
        return torch.cat([outputs[:, 0, :-1], outputs[:, :, -1]], 1)

    def pass_shape(self, points: int, queries: int) -> tuple[int, int]:
        prompts = max(1, 4 * self.tokens_in_pass() // (points + 1))
        return max(1, prompts // max(queries, 1)), prompts

    def check_prompt(self, x: Tensor, y: Tensor, queries: Tensor) -> None:
        """Its limits are its own to raise."""

    def hidden_matrices(self) -> list[nn.Parameter]:
        """Any that is not as narrow as an input or an output."""
        return [w for w in self.parameters() if w.ndim == 2 and min(w.shape) >= 32]

    def places(self, points: int) -> list[Place]:
        return []
