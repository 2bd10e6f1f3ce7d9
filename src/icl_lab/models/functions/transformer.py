"""What the built-in models of points share: a stack of blocks, with the same named sites."""

from typing import TYPE_CHECKING

from torch import Tensor, nn

from icl_lab.data.points import PointData
from icl_lab.errors import InputError
from icl_lab.models.functions.outputs import PointNetwork
from icl_lab.models.sites import Place, Site, places_in, sites

if TYPE_CHECKING:
    from icl_lab.models.functions.settings import TransformerModel


class Transformer(PointNetwork):
    layers: nn.ModuleList
    tokens_per_point = 1
    can_be_graphed = True

    def __init__(self, settings: "TransformerModel", data: PointData) -> None:
        super().__init__(data)
        self.settings, self.longest_context = settings, settings.longest_context(data)
        self.embedding = Site()  # [batch, tokens, width]

    def may_skip_tokens(self, layer: nn.Module) -> bool:
        """The last block may skip the tokens that predict nothing, unless a hook would see it."""
        return layer is self.layers[-1] and not any(one.is_hooked for one in sites(layer).values())

    def pass_shape(self, points: int, queries: int) -> tuple[int, int]:
        budget = self.tokens_in_pass()
        tokens = points * self.tokens_per_point + min(queries, budget)
        return max(1, budget // max(tokens, 1)), budget

    def places(self, points: int) -> list[Place]:
        stream = ["embedding", *(f"layers.{index}.residual" for index in range(len(self.layers)))]
        end = points * self.tokens_per_point
        return places_in(stream, context=slice(end), queries=slice(end, None))

    def check_prompt(self, x: Tensor, y: Tensor, queries: Tensor) -> None:
        points = x.shape[1]
        if self.longest_context is not None and points > self.longest_context:
            raise InputError(
                f"a context of {points} points is too long: "
                f"this model has positions for {self.longest_context}"
            )

    def hidden_matrices(self) -> list[nn.Parameter]:
        return [weight for weight in self.layers.parameters() if weight.ndim == 2]
