"""Training prompts whose labels come from families of functions."""

from typing import Annotated, Literal

import torch
from pydantic import Field
from torch import Tensor

from icl_lab.config.settings import Neutral
from icl_lab.core.capabilities import DrawsOnDevice
from icl_lab.core.prompts import Points
from icl_lab.core.spaces import Classes, Reals
from icl_lab.core.streams import Stream
from icl_lab.points.family import Family
from icl_lab.points.family_task import FamilyTask, of_chosen_family
from icl_lab.points.task import MAX_CLASSES
from icl_lab.tasks.functions.families import FAMILIES, FamilyNames


class FunctionData(FamilyTask, DrawsOnDevice):
    family_registry = FAMILIES

    families: FamilyNames = Field(
        ("LC", "CC"), min_length=1, description="Any of LC, CC, QC, R, GQ and MLP, or your own."
    )
    classes: Annotated[int, Neutral(2)] = Field(
        2,
        ge=2,
        le=MAX_CLASSES,
        description="With over two, a built-in family draws a function for each class, and the "
        "largest one gives the label. A flipped label becomes any other.",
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
        0.3,
        ge=0,
        le=1,
        description="`noisy` only. The probability that a context label is flipped.",
    )
    noisy_share: float = Field(
        1.0, ge=0, le=1, description="`noisy` only. The share of prompts that are noisy."
    )

    def unused(self) -> set[str]:
        keys = set() if self.regime == "noisy" else {"noise", "noisy_share"}
        return keys if self.regime == "blended" else keys | {"blend_concentration"}

    @property
    def label(self) -> str:
        classes = [f"{self.classes}classes"] if self.classes > 2 else []
        inputs = [self.inputs] if self.inputs != "normal" else []
        return "-".join([*self.families, *classes, *inputs, self.regime])

    @property
    def x_space(self) -> Reals:
        return Reals(torch.float32, dim=self.dim)

    @property
    def y_space(self) -> Classes:
        return Classes(self.classes)

    def family(self, name: str) -> Family:
        return FAMILIES[name]().with_classes(self.classes)

    def sample(self, count: int, stream: Stream) -> Points:
        x, labels, parameters = self.draw_x(stream, count, self.points), [], []
        for family in map(self.family, self.families):
            function = family.draw(count, self.dim, stream)
            labels.append(family.label(function, x))
            parameters.append(family.true_parameters(function, self.dim))
        chosen = self._family_of_points(count, stream)
        shown = clean = torch.stack(labels, -1).take_along_dim(chosen[..., None], -1)[..., 0]
        if self.regime == "noisy":
            is_noisy = stream.uniform(count, 1) < self.noisy_share
            shown = self.flipped(clean, self.noise * is_noisy, stream)
        is_blend = self.regime == "blended" and len(self.families) > 1  # of no one function
        of_prompt = None if is_blend else of_chosen_family(parameters, chosen[:, 0])
        return Points.split(x, shown, clean, self.context_points, of_prompt)

    def _family_of_points(self, count: int, stream: Stream) -> Tensor:  # [count, points]
        shares = self.shares.expand(count, -1)
        if self.regime != "blended":
            return stream.categorical(shares, 1).expand(-1, self.points)
        if self.blend_concentration is not None:
            # Scaled so that equal weights give Dirichlet(c, ..., c), and the weights are the mean.
            concentration = self.blend_concentration * len(self.families) * self.shares
            shares = stream.dirichlet(concentration, count)
        return stream.categorical(shares, self.points)

    def flipped(self, labels: Tensor, rate: float | Tensor, stream: Stream) -> Tensor:
        """Flip each label on its own, to any other class. On one stream, a higher rate flips the
        same labels and more."""
        is_flipped = stream.uniform(*labels.shape) < rate
        if self.classes == 2:
            return torch.where(is_flipped, 1 - labels, labels)
        offsets = 1 + (stream.uniform(*labels.shape) * (self.classes - 1)).floor()
        return torch.where(is_flipped, (labels + offsets) % self.classes, labels)
