"""A network that answers each point at one token."""

import torch
from torch import Tensor

from icl_lab.core.prompts import Answers, Points
from icl_lab.core.spaces import LabelSpace
from icl_lab.core.task import Task
from icl_lab.models.network import Network


class PointNetwork(Network):
    """Its forward pass gives logits or real labels: for each point from those before it, if it is
    causal, and then for each query from the whole context. Over two classes take one more axis."""

    def __init__(self, task: Task) -> None:
        super().__init__(task)
        assert isinstance(task.y_space, LabelSpace)
        self.labels = task.y_space

    def answer(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        outputs = self(x.float(), y.float(), queries.float())
        return self.labels.decode(outputs[:, -queries.shape[1] :])

    def losses(self, prompts: Points) -> Tensor:
        """Each prompt's mean over the points that are trained on, against the clean labels."""
        truth = torch.cat([prompts.clean_y, prompts.targets], 1)
        losses = self.labels.loss(self(prompts.x, prompts.y, prompts.queries).float(), truth)
        if not prompts.trains_on_context:
            losses = losses[:, prompts.x.shape[1] :]
        return losses.mean(1)
