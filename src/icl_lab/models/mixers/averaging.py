"""Linear attention that averages over a whole context, in no order."""

from torch import Tensor, nn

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
        parts = self.q(structure.kept(h)), *projections(self.kv, h[:, : structure.points], 2)
        q, k, v = self.qkv_sites.through(*(by_head(part, self.head_count) for part in parts))
        if structure.shares is not None:
            return self.join(q @ (k.mT @ (v * structure.shares[:, None, :, None])))
        return self.join(q @ (k.mT @ v / max(structure.points, 1)))
