"""What the training loop, the predictor and the probes need of any network."""

from abc import ABC, abstractmethod
from pathlib import Path

import torch
from torch import Tensor, nn

from icl_lab.data.prompts import Answers, Prompts
from icl_lab.models.sites import Place


class Network(nn.Module, ABC):
    gives_logits = False
    # Whether `losses` always runs the same kernels: it has no dropout, and reads no value.
    can_be_graphed = False

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @abstractmethod
    def losses(self, prompts: Prompts) -> Tensor:
        """Each prompt's training loss, [batch]."""

    @abstractmethod
    def answer(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers: ...

    @abstractmethod
    def pass_shape(self, points: int, queries: int) -> tuple[int, int]:
        """How many contexts, and how many of their queries, to `answer` at once."""

    @abstractmethod
    def check_prompt(self, x: Tensor, y: Tensor, queries: Tensor) -> None:
        """Refuse a prompt that does not fit. Nothing is ever cut short."""

    @abstractmethod
    def hidden_matrices(self) -> list[nn.Parameter]:
        """The weights that Muon suits: not embeddings, output layers, gains or biases."""

    @abstractmethod
    def places(self, points: int) -> list[Place]:
        """Where one prompt's activations can be patched into another's, after `points` examples."""

    def decoder_places(self) -> list[Place]:
        """The same in a decoder that reads an encoder."""
        return []

    def save_blueprint(self, folder: Path) -> None:
        """Keep whatever it takes to build this network again, beyond its run file."""

    def tokens_in_pass(self) -> int:
        """A CPU is fastest when the activations fit its cache."""
        return 2048 if self.device.type == "cpu" else 65536


class Readable(Network):
    """A network whose view of a prompt can be probed."""

    @abstractmethod
    def states(self, x: Tensor, y: Tensor, query: Tensor) -> dict[str, Tensor]:
        """The `eos` and the `mean` state of prompts with one query: [batch, 1 + layers, width]."""
