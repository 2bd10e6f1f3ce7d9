"""The gradient of a batch's mean loss, however the batch is cut into passes and processes."""

from contextlib import nullcontext
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from icl_lab.core.prompts import Prompts
from icl_lab.models.network import Network
from icl_lab.training.distributed import Team
from icl_lab.training.settings import TrainSettings


class _Losses(nn.Module):
    """DDP and the compiler both take hold of `forward`."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, prompts: Prompts) -> Tensor:
        return self.network.losses(prompts)


class Gradients:
    def __init__(
        self, network: Network, settings: TrainSettings, dtype: torch.dtype, team: Team
    ) -> None:
        self.device, self.dtype, self.team = network.device, dtype, team
        self.pass_size = settings.micro_batch_size or settings.batch_size
        self.is_one_pass = team.size == 1 and self.pass_size >= settings.batch_size
        self.losses: Any = _Losses(network)
        if settings.compile:
            # A CUDA graph reuses its memory at each pass, so its gradients cannot be accumulated.
            is_graphed = self.is_one_pass and self.device.type == "cuda"
            torch.compiler.reset()  # or a worker's earlier runs would shape this one's kernels
            self.losses.compile(mode="reduce-overhead" if is_graphed else "default")
        if team.size > 1:
            # A user's model may have idle weights. This also keeps DDP from regrouping the
            # gradients after its first step, which would make a resumed run round otherwise.
            self.losses = DistributedDataParallel(self.losses, find_unused_parameters=True)

    def add(self, prompts: Prompts) -> Tensor:
        """Add to each weight's `grad`, and return the whole batch's mean loss."""
        rows = self.team.rows(len(prompts))
        weight = self.team.size / len(prompts)  # DDP takes the mean over processes
        losses = []
        for start in rows[:: self.pass_size]:
            end = min(start + self.pass_size, rows.stop)
            part = prompts.rows(slice(start, end)).to(self.device)
            is_held_back = self.team.size > 1 and end < rows.stop
            with self.losses.no_sync() if is_held_back else nullcontext():
                with torch.autocast(self.device.type, torch.bfloat16, self.dtype == torch.bfloat16):
                    loss = self.losses(part).sum() * weight
                loss.backward()
            losses.append(loss.detach())
        return self.team.mean(torch.stack(losses).sum())
