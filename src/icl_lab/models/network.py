"""What the training loop, the predictor and the analyses need of any network."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn

from icl_lab.core.answers import Answers
from icl_lab.core.prompts import Prompts
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.task import Task
from icl_lab.models.sites import NamedSites, Place, SiteMap, hooked, sites

EXAMPLE_ROWS = 3

States = dict[str, dict[int, Tensor]]  # by the kind of state, and then by layer: [batch, width]
TargetLoss = Callable[[Tensor, Tensor], Tensor]  # from outputs and targets, as `LabelSpace.loss`


class Network(nn.Module, ABC):
    """A torch module that answers one task's prompts, and knows its own training loss."""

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

    @property
    def prompt_device(self) -> torch.device:
        """Where `losses` wants its prompts."""
        return self.device

    @abstractmethod
    def forward(self, *inputs: Any, **named_inputs: Any) -> Tensor:
        """Return the queries' outputs, [batch, queries, ...]: logits, or else real labels."""

    @abstractmethod
    def answer(self, *inputs: Tensor) -> Answers:
        """Answer the queries in one pass. `ModelPredictor` cuts a batch into such passes."""

    @abstractmethod
    def losses(self, prompts: Any, loss: TargetLoss | None = None) -> Tensor:
        """Return each prompt's training loss, [batch]: the mean over its targets of the task's own
        loss, or of `loss` in its place."""

    @abstractmethod
    def pass_shape(self, points: int, queries: int) -> tuple[int, int]:
        """Return how many contexts, and how many of their queries, to answer at once."""

    @abstractmethod
    def hidden_matrices(self) -> list[nn.Parameter]:
        """Return the weights that Muon suits: not embeddings, output layers, gains or biases."""

    @abstractmethod
    def places(self, points: int) -> list[Place]:
        """Return where one prompt's activations can be patched into another's, for contexts of
        so many `points`."""

    def check_prompt(self, *inputs: Tensor) -> None:
        """Raise InputError for a prompt that does not fit. Nothing is ever cut short."""

    def gives_probabilities(self, points: int) -> bool:
        """Return whether its logits mean anything after a context of so many `points`."""
        return True

    def decoder_places(self) -> list[Place]:
        """Return the places to patch in a decoder that reads an encoder."""
        return []

    def named_sites(self) -> NamedSites:
        return sites(self)

    def run_once(self, prompts: Any) -> Tensor:
        """Return the queries' outputs from a pass that meets each site once. A model that writes
        in steps is fed the targets' symbols."""
        return self(*prompts.inputs)

    @torch.no_grad()
    def activations(self, names: Iterable[str], prompts: Prompts) -> dict[str, Tensor]:
        """Return what the named sites hold in `run_once`, in the order in which it meets them."""
        activations: dict[str, Tensor] = {}

        def keep(name: str, value: Tensor) -> None:
            if isinstance(value, Tensor):
                activations[name] = value.clone()

        self.eval()
        with hooked(self, {name: partial(keep, name) for name in names}):
            self.run_once(prompts.to(self.device))
        return activations

    def example(self) -> Prompts:
        """Return a few training prompts with one query, to find the shapes of activations by."""
        return self.task.sample(EXAMPLE_ROWS, Stream(SHARED_SEED, "sites")).first_query()

    @cached_property
    def site_names(self) -> list[str]:
        """The name of each activation that `run_once` can read or replace."""
        return list(self.named_sites())

    @cached_property
    def site_map(self) -> SiteMap:
        return SiteMap.of(self.activations(self.site_names, self.example()), EXAMPLE_ROWS)

    def residual_stream(self, prompts: Prompts) -> dict[int, Tensor]:
        """Return the residual stream at each layer, [batch, tokens, width]."""
        by_layer = {place.layer: place.site for place in self.places(prompts.context_length)}
        activations = self.activations(by_layer.values(), prompts)
        return {layer: activations[site] for layer, site in by_layer.items()}

    def states(self, prompts: Any) -> States:
        """Return what a probe reads of prompts with one query: `eos` at the token that answers,
        and the `mean` over tokens, less any that hold the answer."""
        places, stream = self.places(prompts.context_length), self.residual_stream(prompts)
        span = next(place.span for place in places if place.tokens == self.answer_tokens)
        return {
            "eos": {layer: h[:, span][:, 0] for layer, h in stream.items()},
            "mean": {layer: h[:, : span.stop].mean(1) for layer, h in stream.items()},
        }

    def save_blueprint(self, folder: Path) -> None:
        """Keep whatever it takes to build this network again, beyond its run file."""

    def tokens_in_pass(self) -> int:
        """Return how many tokens to take at once. A CPU is fastest when they fit its cache."""
        return 2048 if self.device.type == "cpu" else 65536
