"""A user's own mixer: a causal torch module from [batch, tokens, width] to the same shape."""

import torch
from torch import Tensor, nn

from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.models.mixers.base import Causal, Mixer, Structure, by_head
from icl_lab.models.network import Network
from icl_lab.models.plugin.shared_checks import (
    check_storable,
    continuous_weights,
    has_moved,
    places_to_try,
)
from icl_lab.models.sites import Site
from icl_lab.plugins.loading import users_code
from icl_lab.plugins.registry import MIXER, find

TOKENS_IN_PASS = 16384
MAX_CHECKED_ROWS, MAX_CHECKED_PLACES = 32, 2048


class PluginMixer(Mixer):
    """Runs a user's module as a mixer, and adds the output projection."""

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.plugin, self.head_count = find(MIXER, self.name), heads
        with users_code(self.plugin.function):
            self.own: nn.Module = self.plugin.function(width, heads)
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
        """Run the module with each query at the end of its own copy of the context, since the
        module's state cannot be reached."""
        context, queries = structure.split(h)
        start, answers = context.shape[1], []
        at_once = max(1, TOKENS_IN_PASS // (len(h) * (start + structure.query_tokens)))
        for some in queries.split(at_once, 1):
            prompts = torch.cat([context[:, None].expand(-1, some.shape[1], -1, -1), some], 2)
            outputs = self._call(prompts.flatten(0, 1)).unflatten(0, some.shape[:2])
            answers.append(outputs[:, :, start:].flatten(1, 2).clone())
        return torch.cat([outputs[:, 0, :start], *answers], 1)

    @torch.no_grad()
    def check(self, tokens: int) -> None:
        """Refuse a mixer that leaks, in training or in evaluation, on rows of so many tokens. This
        ruins its weights: noise is added to them, since some may start at zero."""
        check_storable(self.own, self.plugin)
        for weight in continuous_weights(self.own):
            weight.add_(0.1 * torch.randn_like(weight))
        rows = max(2, min(MAX_CHECKED_ROWS, TOKENS_IN_PASS // tokens))
        h, others = torch.randn(2, rows, tokens, self.mix.in_features)
        for is_training in (False, True):
            self.train(is_training)
            self._check_leaks(h, others)

    def _check_leaks(self, h: Tensor, others: Tensor) -> None:
        """Replace some tokens of `h` by `others`, and see whether the rest keep their outputs."""
        mode = "in training" if self.training else "in evaluation"

        def outputs(inputs: Tensor) -> Tensor:
            with Stream(SHARED_SEED, "dropout").seeding_torch():
                return self._call(inputs.clone())

        def moved_among(is_kept: Tensor) -> Tensor:  # both [rows, tokens]
            after = outputs(torch.where(is_kept[..., None], h, others))
            return has_moved(before, after).any(-1) & is_kept

        before, (rows, tokens) = outputs(h), h.shape[:2]
        if not before.isfinite().all():
            raise self.plugin.refusal("gives NaN or infinity")
        if has_moved(before, outputs(h)).any():
            raise self.plugin.refusal(
                f"is not repeatable {mode}: the same tokens gave other outputs. It may draw "
                "random numbers from torch alone, and carry nothing from one call to the next"
            )
        is_odd = torch.arange(rows)[:, None] % 2 == 1
        if moved_among(is_odd).any() or moved_among(~is_odd).any():
            raise self.plugin.refusal(f"lets a token see another prompt of its batch {mode}")
        stream = Stream(SHARED_SEED, "causal")
        for last_kept in places_to_try(tokens - 1, MAX_CHECKED_PLACES, rows, stream):
            if (leaks := moved_among(torch.arange(tokens) <= last_kept)).any():
                first = int(leaks.any(0).nonzero()[0]) + 1
                raise self.plugin.refusal(
                    f"lets a token see a later one: token {first} of {tokens} does, {mode}"
                )


@torch.no_grad()
def check_plugin_mixers(network: Network) -> None:
    """Check each kind of user's mixer in a new network, at the length that training gives it."""
    mixers = {part.plugin.name: part for part in network.modules() if isinstance(part, PluginMixer)}
    lengths: list[int] = []
    first = next(iter(mixers.values())).own
    with first.register_forward_pre_hook(lambda _, inputs: lengths.append(inputs[0].shape[1])):
        network.losses(network.task.sample(2, Stream(SHARED_SEED, "causal")))
    for mixer in mixers.values():
        mixer.check(max(lengths))
