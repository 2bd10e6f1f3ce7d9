"""What the built-in models of points share: a stack of blocks, with the same named sites."""

from torch import Tensor, nn

from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.models.points.network import PointNetwork
from icl_lab.models.settings import ModelSettings
from icl_lab.models.sites import Place, Site, places_in, residual_sites
from icl_lab.models.stack import hidden_matrices


class Transformer(PointNetwork):
    layers: nn.ModuleList
    tokens_per_point = 1
    can_be_graphed = True
    mixer_in_site_names = "."  # as in `layers.0.heads`

    def __init__(self, settings: ModelSettings, task: Task) -> None:
        super().__init__(task)
        self.longest_context = settings.longest_context(task)
        self.embedding = Site()  # [batch, tokens, width]

    def may_skip_tokens(self, layer: nn.Module) -> bool:
        """The last block may skip the tokens that predict nothing, unless a hook would see it."""
        if layer is not self.layers[-1]:
            return False
        return not any(part.is_hooked for part in layer.modules() if isinstance(part, Site))

    def pass_shape(self, points: int, queries: int) -> tuple[int, int]:
        budget = self.tokens_in_pass()
        tokens = points * self.tokens_per_point + min(queries, budget)
        return max(1, budget // max(tokens, 1)), budget

    def places(self, points: int) -> list[Place]:
        end, residuals = points * self.tokens_per_point, residual_sites("layers", self.layers)
        return places_in(residuals, context=slice(end), queries=slice(end, None))

    def check_prompt(self, x: Tensor, y: Tensor, queries: Tensor) -> None:
        points = x.shape[1]
        if self.longest_context is not None and points > self.longest_context:
            raise InputError(
                f"a context of {points} points is too long: "
                f"this model has positions for {self.longest_context}"
            )

    def hidden_matrices(self) -> list[nn.Parameter]:
        return hidden_matrices(self.layers)
