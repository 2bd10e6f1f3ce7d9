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
from icl_lab.errors import InputError
from icl_lab.points.family import Family
from icl_lab.points.family_task import FamilyTask, labels_of_chosen_family, of_chosen_family
from icl_lab.points.switches import SwitchingPoints
from icl_lab.points.task import MAX_CLASSES
from icl_lab.tasks.functions.families import FAMILIES, FamilyNames, Halfspace


class FunctionData(FamilyTask, DrawsOnDevice):
    """The keys of classification, and the sampling of its training prompts. `FunctionTask` adds the
    tests and references."""

    family_registry, linear_family = FAMILIES, Halfspace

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
    regime: Literal["vanilla", "blended", "noisy", "switching"] = Field(
        "vanilla",
        description="`vanilla`: one function a prompt. `blended`: one function of each family, "
        "and a family drawn for each point. `noisy`: vanilla, with context labels flipped. "
        "`switching`: a second function takes over from the first, in tests too.",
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
        return super().unused() | (set() if self.regime == "noisy" else {"noise", "noisy_share"})

    def check_has_angles(self, wanted_by: str) -> None:
        super().check_has_angles(wanted_by)
        if self.classes > 2:
            raise InputError(f"{wanted_by} needs two classes: with more, each class has its own w")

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
        return self.within_cap(FAMILIES[name]()).with_classes(self.classes)

    def sample(self, count: int, stream: Stream) -> Points:
        x = self.draw_x(stream, count, self.points)
        prompts = self._labelled(x, stream)
        if self.regime != "switching":
            return prompts
        second = self._labelled(x, stream)
        return SwitchingPoints.joining(prompts, second, self.draw_switches(count, stream))

    def _labelled(self, x: Tensor, stream: Stream) -> Points:
        """Label each row of `x` by a new function, or by a blend of new ones."""
        count, labels, parameters = len(x), [], []
        for family in map(self.family, self.families):
            function = family.draw(count, self.dim, stream)
            labels.append(family.label(function, x))
            parameters.append(family.true_parameters(function, self.dim))
        chosen = self.draw_families(count, self.points, stream)
        shown = clean = labels_of_chosen_family(labels, chosen)
        if self.regime == "noisy":
            is_noisy = stream.uniform(count, 1) < self.noisy_share
            shown = self.flipped(clean, self.noise * is_noisy, stream)
        of_prompt = None if self.is_blend else of_chosen_family(parameters, chosen[:, 0])
        return Points.split(x, shown, clean, self.context_points, of_prompt)

    def flipped(self, labels: Tensor, rate: float | Tensor, stream: Stream) -> Tensor:
        """Flip each label on its own, to any other class. On one stream, a higher rate flips the
        same labels and more."""
        is_flipped = stream.uniform(*labels.shape) < rate
        if self.classes == 2:
            return torch.where(is_flipped, 1 - labels, labels)
        offsets = 1 + (stream.uniform(*labels.shape) * (self.classes - 1)).floor()
        return torch.where(is_flipped, (labels + offsets) % self.classes, labels)
