"""A user's own mixer: a causal torch module from [batch, tokens, width] to the same shape."""

import torch
from torch import Tensor, nn

from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.models.mixers.base import Causal, Mixer, Structure
from icl_lab.models.projections import by_head
from icl_lab.models.sites import Site
from icl_lab.plugins.loading import users_code
from icl_lab.plugins.registry import Plugin

TOKENS_IN_PASS = 16384
CHECKED_CUTS = 16


class OwnMixer(Mixer):
    def __init__(self, plugin: Plugin, width: int, heads: int) -> None:
        super().__init__()
        self.plugin, self.head_count = plugin, heads
        with users_code(plugin.function):
            self.own: nn.Module = plugin.function(width, heads)
        self.heads = Site()
        self.mix = nn.Linear(width, width, False)

    def forward(self, h: Tensor, structure: Structure) -> Tensor:
        assert isinstance(structure, Causal)
        outputs = self._call(h) if structure.queries <= 1 else self._query_by_query(h, structure)
        return structure.kept(self.join(by_head(outputs, self.head_count)))

    def _call(self, h: Tensor) -> Tensor:
        with users_code(self.plugin.function):
            outputs = self.own(h)
        if (shape := list(getattr(outputs, "shape", ()))) != list(h.shape):
            raise self.plugin.refusal(f"gives shape {shape}, and must give {list(h.shape)}")
        return outputs

    def _query_by_query(self, h: Tensor, structure: Causal) -> Tensor:
        """Its state is its own secret, so each query ends a copy of the context."""
        context, queries = structure.split(h)
        start, answers = context.shape[1], []
        at_once = max(1, TOKENS_IN_PASS // (len(h) * (start + structure.query_tokens)))
        for some in queries.split(at_once, 1):
            prompts = torch.cat([context[:, None].expand(-1, some.shape[1], -1, -1), some], 2)
            outputs = self._call(prompts.flatten(0, 1)).unflatten(0, some.shape[:2])
            answers.append(outputs[:, :, start:].flatten(1, 2).clone())
        return torch.cat([outputs[:, 0, :start], *answers], 1)

    @torch.no_grad()
    def check_causal(self, tokens: int) -> None:
        """In training and in testing. Its weights are disturbed, since some may start at zero."""
        for weight in self.own.parameters():
            weight.add_(0.1 * torch.randn_like(weight))
        h = torch.randn(2, tokens, self.mix.in_features)

        def first_row(inputs: Tensor) -> Tensor:
            with Stream(SHARED_SEED, "dropout").seeding_torch():
                return self._call(inputs.clone())[0]

        for is_training in (False, True):
            self.train(is_training)
            before = first_row(h)
            if not before.isfinite().all():
                raise self.plugin.refusal("gives NaN or infinity")
            for cut in torch.linspace(1, tokens, CHECKED_CUTS).long().unique().tolist():
                changed = torch.randn_like(h)
                changed[0, :cut] = h[0, :cut]
                if not first_row(changed)[:cut].allclose(before[:cut], rtol=1e-4, atol=1e-4):
                    raise self.plugin.refusal("lets a token see a later one, or another prompt")
