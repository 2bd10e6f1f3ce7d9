"""What the training loop, the predictor and the analyses need of any network."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from icl_lab.core.prompts import Answers, Prompts
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.task import Task
from icl_lab.models.sites import Place, SiteMap, hooked, sites

EXAMPLE_ROWS = 3

States = dict[str, dict[int, Tensor]]  # by the kind of state, and then by layer: [batch, width]


class Network(nn.Module, ABC):
    # Whether `losses` always runs the same kernels: it has no dropout, and reads no value.
    can_be_graphed = False
    longest_context: int | None = None
    answer_tokens = "queries"  # the tokens of `places` that an answer is read from

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task = task

    @property
    def device(self) -> torch.device:
        return next(self.parameters()).device

    @abstractmethod
    def losses(self, prompts: Any) -> Tensor:
        """Each prompt's training loss, [batch]."""

    @abstractmethod
    def answer(self, *inputs: Any, **named: Any) -> Answers: ...

    @abstractmethod
    def pass_shape(self, points: int, queries: int) -> tuple[int, int]:
        """How many contexts, and how many of their queries, to `answer` at once."""

    @abstractmethod
    def check_prompt(self, *inputs: Any, **named: Any) -> None:
        """Refuse a prompt that does not fit. Nothing is ever cut short."""

    @abstractmethod
    def hidden_matrices(self) -> list[nn.Parameter]:
        """The weights that Muon suits: not embeddings, output layers, gains or biases."""

    @abstractmethod
    def places(self, points: int) -> list[Place]:
        """Where one prompt's activations can be patched into another's, after `points` examples."""

    def gives_probabilities(self, points: int) -> bool:
        """Return whether its logits mean anything after a context of so many `points`."""
        return True

    def decoder_places(self) -> list[Place]:
        """The same in a decoder that reads an encoder."""
        return []

    def run_once(self, prompts: Any) -> None:
        """One pass that meets each site once. A model that writes in steps is given the answer."""
        self.answer(*prompts.inputs)

    @torch.no_grad()
    def activations(self, names: Iterable[str], prompts: Prompts) -> dict[str, Tensor]:
        """What those sites hold in `run_once`, in the order in which it meets them."""
        found: dict[str, Tensor] = {}

        def keep(name: str, value: Tensor) -> None:
            if isinstance(value, Tensor):
                found[name] = value.clone()

        self.eval()
        with hooked(self, {name: partial(keep, name) for name in names}):
            self.run_once(prompts.to(self.device))
        return found

    def example(self) -> Prompts:
        """A few training prompts with one query, to find the shapes of activations by."""
        return self.task.sample(EXAMPLE_ROWS, Stream(SHARED_SEED, "sites")).first_query()

    @cached_property
    def site_names(self) -> list[str]:
        """The name of each activation that `run_once` can read or replace."""
        return list(sites(self))

    @cached_property
    def site_map(self) -> SiteMap:
        return SiteMap.of(self.activations(self.site_names, self.example()), EXAMPLE_ROWS)

    def states(self, prompts: Any) -> States:
        """For prompts with one query: `eos` at the token that answers, and `mean` over tokens."""
        places = [
            one for one in self.places(prompts.context_length) if one.tokens == self.answer_tokens
        ]
        found = self.activations([place.site for place in places], prompts)
        return {
            "eos": {place.layer: found[place.site][:, place.span][:, 0] for place in places},
            "mean": {place.layer: found[place.site].mean(1) for place in places},
        }

    def save_blueprint(self, folder: Path) -> None:
        """Keep whatever it takes to build this network again, beyond its run file."""

    def tokens_in_pass(self) -> int:
        """A CPU is fastest when the activations fit its cache."""
        return 2048 if self.device.type == "cpu" else 65536
