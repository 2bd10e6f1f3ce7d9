"""Linear attention that averages over a whole context, in no order."""

import torch
from torch import Tensor, nn

from icl_lab.models import fast_paths
from icl_lab.models.mixers.base import Mixer, Structure, Unordered, by_head, projections
from icl_lab.models.sites import QKVSites, Site


class AveragingAttention(Mixer):
    qkv_sites: QKVSites  # k and v have the context's tokens alone

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.head_count = heads
        self.q, self.kv = nn.Linear(width, width, False), nn.Linear(width, 2 * width, False)
        self.qkv_sites = QKVSites.new()
        self.heads = Site()
        self.mix = nn.Linear(width, width, False)

    def forward(self, h: Tensor, structure: Structure) -> Tensor:
        assert isinstance(structure, Unordered)
        if fast_paths.apply_to(h) and h.shape[1] > 2 * h.shape[2]:
            return structure.kept(h).bmm(self._as_one_matrix(h, structure))
        parts = self.q(structure.kept(h)), *projections(self.kv, h[:, : structure.points], 2)
        q, k, v = self.qkv_sites.through(*(by_head(part, self.head_count) for part in parts))
        if structure.shares is not None:
            return self.join(q @ (k.mT @ (v * structure.shares[:, None, :, None])))
        return self.join(q @ (k.mT @ v / max(structure.points, 1)))

    def _as_one_matrix(self, h: Tensor, structure: Unordered) -> Tensor:
        """Return the linear map [batch, width, width] that the layer applies to every token. These
        are the products of `forward` in another order, which is cheaper for a long context."""
        context, (batch, _, width) = h[:, : structure.points], h.shape
        head = torch.arange(width) // (width // self.head_count)
        same_head = (head[:, None] == head).to(h.dtype)
        if structure.shares is None:
            moments, same_head = context.mT.bmm(context), same_head / max(structure.points, 1)
        else:
            moments = context.mT.bmm(context * structure.shares[..., None])
        to_keys, to_values = self.kv.weight.chunk(2)
        mean_kv = to_keys.expand(batch, -1, -1).bmm(moments @ to_values.T) * same_head
        return self.q.weight.T.expand(batch, -1, -1).bmm(self.mix(mean_kv))
