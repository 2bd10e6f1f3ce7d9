"""Training prompts whose labels come from families of functions."""

from typing import Literal

import torch
from pydantic import Field
from torch import Tensor

from icl_lab.data.families import FAMILIES, FamilyNames
from icl_lab.data.points import PointData
from icl_lab.data.prompts import Prompts
from icl_lab.data.streams import Stream


class FunctionData(PointData):
    kind: Literal["functions"] = "functions"
    families: FamilyNames = Field(
        ("LC", "CC"), min_length=1, description="Any of LC, CC, QC, R and GQ, or your own."
    )
    regime: Literal["vanilla", "blended", "noisy"] = Field(
        "vanilla",
        description="`vanilla`: one function a prompt. `blended`: one function of each family, "
        "and a family drawn for each point. `noisy`: vanilla, with context labels flipped.",
    )
    blend_concentration: float | None = Field(
        None,
        gt=0,
        le=1e9,
        description="`blended` only. Each prompt draws its family shares from a Dirichlet of "
        "this concentration: near 0 is vanilla, large is literal blending, as is `null`.",
    )
    noise: float = Field(
        0.3, ge=0, le=1, description="`noisy` only. The chance that a context label is flipped."
    )
    noisy_share: float = Field(
        1.0, ge=0, le=1, description="`noisy` only. The share of prompts that are noisy."
    )

    def unused(self) -> set[str]:
        keys = set() if self.regime == "noisy" else {"noise", "noisy_share"}
        return keys if self.regime == "blended" else keys | {"blend_concentration"}

    @property
    def label(self) -> str:
        return "-".join([*self.families, self.regime])

    def own_families(self, names: tuple[str, ...]) -> list[str]:
        return [name for name in names if name not in FAMILIES]

    def batch(self, size: int, seed: int, step: int) -> Prompts:
        return self.sample(size, Stream(seed, "train", step))

    def sample(self, count: int, stream: Stream) -> Prompts:
        x = stream.normal(count, self.points, self.dim)
        families = [FAMILIES[name] for name in self.families]
        labels = torch.stack([f.label(f.draw(count, self.dim, stream), x) for f in families], -1)
        clean = labels.take_along_dim(self._family_of_points(count, stream)[..., None], -1)[..., 0]
        shown = clean
        if self.regime == "noisy":
            is_noisy = stream.uniform(count, 1) < self.noisy_share
            shown = flip_labels(clean, self.noise * is_noisy, stream)
        return Prompts(x[:, :-1], shown[:, :-1], clean[:, :-1], x[:, -1:], clean[:, -1:])

    def _family_of_points(self, count: int, stream: Stream) -> Tensor:  # [count, points]
        shares = self.shares.expand(count, -1)
        if self.regime != "blended":
            return stream.categorical(shares, 1).expand(-1, self.points)
        if self.blend_concentration is not None:
            # Scaled so that equal weights give Dirichlet(c, ..., c), and the weights are the mean.
            concentration = self.blend_concentration * len(self.families) * self.shares
            shares = stream.dirichlet(concentration, count)
        return stream.categorical(shares, self.points)


def flip_labels(labels: Tensor, rate: float | Tensor, stream: Stream) -> Tensor:
    """Flip each label on its own. On one stream, a higher rate flips the same labels and more."""
    return torch.where(stream.uniform(*labels.shape) < rate, 1 - labels, labels)
