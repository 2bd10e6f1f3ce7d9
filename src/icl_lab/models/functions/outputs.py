"""A network that gives one number at each point, and what that number means."""

import torch
from torch import Tensor
from torch.nn import functional as F

from icl_lab.data.points import PointData
from icl_lab.data.prompts import Answers, Prompts
from icl_lab.data.regression.distribution import RegressionData
from icl_lab.models.network import Network


class PointNetwork(Network):
    """Its forward pass gives logits, or in regression the labels: for each point from those before
    it, if it is causal, and then for each query from the whole context."""

    def __init__(self, data: PointData) -> None:
        super().__init__()
        self.is_regression = isinstance(data, RegressionData)
        self.gives_logits = not isinstance(data, RegressionData) or data.is_signs

    def answer(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        outputs = self(x.float(), y.float(), queries.float())[:, -queries.shape[1] :]
        if not self.gives_logits:
            return Answers(outputs)
        answers = Answers.from_logits(outputs)
        return Answers(2 * answers.predictions - 1, outputs) if self.is_regression else answers

    def losses(self, prompts: Prompts) -> Tensor:
        """Each prompt's mean over all its points, against the clean labels."""
        truth = torch.cat([prompts.clean_y, prompts.targets], 1)
        return self.mean_loss(self(prompts.x, prompts.y, prompts.queries), truth)

    def mean_loss(self, outputs: Tensor, truth: Tensor) -> Tensor:
        outputs = outputs.float()
        if not self.gives_logits:
            return (outputs - truth).square().mean(1)
        is_one = (truth > 0).float()
        return F.binary_cross_entropy_with_logits(outputs, is_one, reduction="none").mean(1)
