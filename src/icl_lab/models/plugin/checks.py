"""Checks of what the lab assumes of a user's model, made in training and in evaluation before any
work."""

import re
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn

from icl_lab.core.prompts import Inputs
from icl_lab.core.spaces import MAX_LOGITS, Classes, Signs, Tokens
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.errors import warn
from icl_lab.models.plugin.networks import PluginNetwork
from icl_lab.models.plugin.shared_checks import (
    check_storable,
    continuous_weights,
    has_moved,
    places_to_try,
)

MAX_ROWS, POINTS_IN_PASS = 16, 8192
MAX_PLACES = 512  # up to which each is tried. One costs a pass over a whole prompt
# Names of autograd's nodes.
RESHAPING = re.compile(
    r"(Select|Slice|Squeeze|Unsqueeze|(Unsafe)?View|Transpose|Permute|Clone)Back"
)
TO_PROBABILITIES = re.compile(r"(Sigmoid|Softmax)Back")


@torch.no_grad()
def check_model(network: PluginNetwork, twin: PluginNetwork) -> None:
    """Refuse a model that breaks an assumption, or warn of it. Both networks must be new, and built
    under the same seed. The checks ruin their weights."""
    task, stream = network.task, Stream(SHARED_SEED, "causal")
    room = min(POINTS_IN_PASS, MAX_LOGITS // network.labels.width)
    rows = max(2, min(MAX_ROWS, room // task.prompt_length))
    given, others = (network.arguments(task.sample(rows, stream)) for _ in range(2))
    if not list(network.parameters()):
        raise network.plugin.refusal("has no parameters to train")
    checks = _ModelChecks(network, given, others, stream)
    check_storable(network.model, network.plugin)
    checks.disturb_weights()
    for is_training in (False, True):
        network.train(is_training)
        checks.check_repeatable()
        checks.check_prompts_apart()
        checks.check_causal()
    checks.check_gradients()
    checks.check_graph()
    checks.warn_of_counters()
    network.eval()
    checks.check_stored_whole(twin)
    checks.warn_of_oddities()


def _leaves(outputs: Tensor) -> list[Tensor]:
    """Return the tensors that `outputs` has a gradient for."""
    waiting: list[Any] = [outputs.grad_fn]
    seen = set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return [node.variable for node in seen if hasattr(node, "variable")]


def _are_probabilities(outputs: Tensor) -> bool:
    """Return whether `outputs` come from a sigmoid or a softmax. Their range would not tell, since
    a new model's logits may well lie between 0 and 1."""
    node = outputs.grad_fn
    while node and RESHAPING.match(node.name()):
        node = node.next_functions[0][0]
    return bool(node and TO_PROBABILITIES.match(node.name()))


def _plain_numbers(model: nn.Module) -> dict[str, str]:
    return {
        f"{prefix}.{name}".lstrip("."): repr(value)
        for prefix, module in model.named_modules()
        for name, value in vars(module).items()
        if isinstance(value, int | float)
    }


class _ModelChecks:
    """Runs a model on the arguments `given`, and on mixtures of those with `others`. The last
    argument holds what a model must not look ahead at: the labels, or the tokens."""

    def __init__(
        self, network: PluginNetwork, given: Inputs, others: Inputs, stream: Stream
    ) -> None:
        self.network, self.stream, self.refusal = network, stream, network.plugin.refusal
        self.given, self.others = given, others
        self.takes_tokens = isinstance(network.labels, Tokens)
        is_lazy = any(map(nn.parameter.is_lazy, network.parameters()))
        first, second = self._random_state_after_pass(), self._random_state_after_pass()
        self.draws_on_first_use = not (is_lazy or torch.equal(first, second))
        self.state = deepcopy(network.state_dict())

    def _random_state_after_pass(self) -> Tensor:
        """Make one seeded pass, and return torch's random state. The first pass also makes any lazy
        weights."""
        with Stream(SHARED_SEED, "first use").seeding_torch():
            self.network.outputs(*map(torch.clone, self.given))
            return torch.get_rng_state()

    def warn(self, cause: str) -> None:
        warn(str(self.refusal(cause)))

    @property
    def mode(self) -> str:
        return "in training" if self.network.training else "in evaluation"

    def run(self, *arguments: Tensor, seed: int = 0) -> Tensor:
        """Call the model, always from the same state and with the same dropout."""
        self.network.load_state_dict(self.state)
        with Stream(seed, "dropout").seeding_torch():
            return self.network.outputs(*map(torch.clone, arguments))

    def differs(self, before: Tensor, after: Tensor) -> Tensor:
        """Return which outputs have moved, [rows, points]."""
        return has_moved(before, after).reshape(*self.given[-1].shape, -1).any(-1)

    def disturb_weights(self) -> None:
        """Add noise to the weights, since a new model may ignore its input. Less is added if the
        outputs stop being finite."""
        first = self.state
        for size in (0.1, 0.01, 0):
            self.network.load_state_dict(first)
            for weight in continuous_weights(self.network):
                weight.add_(size * self.stream.normal(weight.numel()).view(weight.shape))
            self.state = deepcopy(self.network.state_dict())
            if self.run(*self.given).isfinite().all():
                return

    def check_repeatable(self) -> None:
        first = self.run(*self.given)
        if not first.isfinite().all():
            raise self.refusal(f"gives NaN or infinity {self.mode}, before any training")
        if any(self.differs(first, self.run(*self.given)).any() for _ in range(3)):
            raise self.refusal(
                f"is not repeatable {self.mode}: the same prompts gave other outputs. It may draw "
                "random numbers from torch alone, and carry nothing from one call to the next"
            )

    def check_prompts_apart(self) -> None:
        before, is_odd = self.run(*self.given), torch.arange(len(self.given[0])) % 2 == 1
        for is_kept in (is_odd, ~is_odd):
            mixed = [part.clone() for part in self.others]
            for part, kept in zip(mixed, self.given, strict=True):
                part[is_kept] = kept[is_kept]
            if self.differs(before, self.run(*mixed))[is_kept].any():
                raise self.refusal(
                    f"lets a prompt see the others in its batch {self.mode}. Is batch_first=True "
                    "missing? BatchNorm does this too, and also sees later labels"
                )

    def check_causal(self) -> None:
        """Refuse a model whose prediction sees its own label or a later one. In each row one label
        changes for certain, and the later ones at random. The label of a token is the next
        token."""
        *xs, ys = self.given
        before, place = self.run(*self.given), torch.arange(ys.shape[1])
        labelled = place - 1 if self.takes_tokens else place  # the place that each of `ys` labels
        # The last label is never shown, and needs no turn.
        for changed in places_to_try(len(place) - 1, MAX_PLACES, len(ys), self.stream):
            other_ys = torch.where(labelled > changed, self.others[-1], ys)
            other_ys = torch.where(labelled == changed, self._different_from(ys), other_ys)
            leaks = self.differs(before, self.run(*xs, other_ys)) & (place <= changed)
            if leaks.any():
                seen = "its own label or a later one: point"
                if self.takes_tokens:
                    seen = "a later token: token"
                raise self.refusal(
                    f"lets a prediction see {seen} "
                    f"{int(leaks.any(0).nonzero()[0]) + 1} does, {self.mode}"
                )

    def _different_from(self, ys: Tensor) -> Tensor:
        labels = self.network.labels
        if isinstance(labels, Classes):
            return (ys + 1) % labels.count
        return -ys if isinstance(labels, Signs) else torch.where(ys > 0, -1, 1) - ys

    def check_gradients(self) -> None:
        with torch.enable_grad():
            total = self.run(*self.given).sum()
            try:
                total.backward()
            except RuntimeError as error:
                raise self.refusal(f"cannot be trained: {error}") from None

    def check_graph(self) -> None:
        """Inspect the autograd graph, for weights that are not parameters, and for a final sigmoid
        or softmax."""
        with torch.enable_grad():
            outputs = self.run(*self.given)
        known = set(map(id, self.network.parameters()))
        if any(
            isinstance(leaf, nn.Parameter) and id(leaf) not in known for leaf in _leaves(outputs)
        ):
            self.warn(
                "uses weights that are not among its parameters, so they are neither trained nor "
                "stored. Keep layers in an nn.ModuleList or nn.ModuleDict, not a plain list or dict"
            )
        if self.network.labels.is_discrete and _are_probabilities(outputs):
            raise self.refusal(
                "ends in a sigmoid or a softmax, but its outputs are read as logits, so its scores "
                "would be wrong. Leave that last step out"
            )

    def warn_of_counters(self) -> None:
        """Warn of a plain number that changes with each pass. Such a counter may first show in the
        outputs after many steps."""
        before = _plain_numbers(self.network.model)
        with torch.enable_grad():
            self.run(*self.given)
        after = _plain_numbers(self.network.model)
        if changed := [name for name, value in after.items() if value != before.get(name)]:
            self.warn(
                f"changes its attribute {changed[0]} with each pass. That is not stored, and "
                "starts again when a run is loaded or resumed. If outputs use it, make it a buffer"
            )

    def check_stored_whole(self, twin: PluginNetwork) -> None:
        """Refuse a model whose state dict does not reproduce its outputs in `twin`, as loading a
        trained run needs."""
        twin.eval()
        try:
            twin.load_state_dict(self.state)
        except RuntimeError as error:
            raise self.refusal(
                f"cannot load its own weights: {error} Give a buffer that grows persistent=False"
            ) from None
        with Stream(0, "dropout").seeding_torch():
            outputs = twin.outputs(*map(torch.clone, self.given))
        if self.differs(self.run(*self.given), outputs).any():
            raise self.refusal(
                "gives other outputs when it is built again with the same weights. Keep any random "
                "constant in a buffer, or draw it from torch. Keep any counter in a buffer too"
            )

    def warn_of_oddities(self) -> None:
        if self.draws_on_first_use:
            self.warn(
                "draws random numbers on its first pass alone. A constant that it keeps from those "
                "may differ when a run is loaded: make it in __init__, as a buffer"
            )
        before = self.run(*self.given)
        if self.differs(before, self.run(*self.given, seed=1)).any():
            advice = "F.dropout needs training=self.training"
            self.warn(f"is random in evaluation too, under a fixed seed. {advice}")
        if self.takes_tokens:
            return
        (xs, ys), half = self.given, (self.given[0].shape[1] + 1) // 2
        other_xs = torch.cat([xs[:, :half], self.others[0][:, half:]], 1)
        if self.differs(before, self.run(other_xs, ys))[:, :half].any():
            self.warn("lets a prediction see later points' x, which no query can")
