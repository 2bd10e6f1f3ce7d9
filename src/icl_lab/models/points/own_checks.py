"""What the lab assumes of a user's model, tried in training and in evaluation before any work."""

import re
from copy import deepcopy
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from icl_lab.core.prompts import Points
from icl_lab.core.spaces import Classes, Signs
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.errors import warn
from icl_lab.models.plugin_checks import (
    check_storable,
    continuous_weights,
    has_moved,
    places_to_try,
)
from icl_lab.models.points.own_network import OwnNetwork

MOST_ROWS, POINTS_IN_PASS = 16, 8192
MOST_PLACES = 512  # up to which each is tried. One costs a pass over a whole prompt
# Names of autograd's nodes.
RESHAPING = re.compile(
    r"(Select|Slice|Squeeze|Unsqueeze|(Unsafe)?View|Transpose|Permute|Clone)Back"
)
TO_CHANCES = re.compile(r"(Sigmoid|Softmax)Back")


@torch.no_grad()
def check_model(network: OwnNetwork, twin: OwnNetwork) -> None:
    """Both are new, and built under the same seed. Their weights are spoilt."""
    task, stream = network.task, Stream(SHARED_SEED, "causal")
    rows = max(2, min(MOST_ROWS, POINTS_IN_PASS // (task.context_points + 1)))
    prompts, others = task.sample(rows, stream), task.sample(rows, stream)
    assert isinstance(prompts, Points)
    assert isinstance(others, Points)
    if not list(network.parameters()):
        raise network.plugin.refusal("has no parameters to train")
    trial = _Trial(network, prompts, others, stream)
    check_storable(network.model, network.plugin)
    trial.disturb_weights()
    for is_training in (False, True):
        network.train(is_training)
        trial.check_repeatable()
        trial.check_prompts_apart()
        trial.check_causal()
    trial.check_gradients()
    trial.check_graph()
    trial.warn_of_counters()
    network.eval()
    trial.check_stored_whole(twin)
    trial.warn_of_oddities()


def _as_given(prompts: Points) -> tuple[Tensor, Tensor]:
    return torch.cat([prompts.x, prompts.queries], 1), F.pad(prompts.y, (0, 1))


def _leaves(outputs: Tensor) -> list[Tensor]:
    """The tensors that `outputs` has a gradient for."""
    waiting: list[Any] = [outputs.grad_fn]
    seen = set()
    while waiting:
        if (node := waiting.pop()) is not None and node not in seen:
            seen.add(node)
            waiting += [earlier for earlier, _ in node.next_functions]
    return [node.variable for node in seen if hasattr(node, "variable")]


def _are_chances(outputs: Tensor) -> bool:
    """By its last operation, since a new model's logits may well lie between 0 and 1."""
    node = outputs.grad_fn
    while node and RESHAPING.match(node.name()):
        node = node.next_functions[0][0]
    return bool(node and TO_CHANCES.match(node.name()))


def _plain_numbers(model: nn.Module) -> dict[str, str]:
    return {
        f"{prefix}.{name}".lstrip("."): repr(value)
        for prefix, module in model.named_modules()
        for name, value in vars(module).items()
        if isinstance(value, int | float)
    }


class _Trial:
    def __init__(
        self, network: OwnNetwork, prompts: Points, others: Points, stream: Stream
    ) -> None:
        self.network, self.stream, self.refusal = network, stream, network.plugin.refusal
        (self.xs, self.ys), (self.other_xs, self.other_ys) = _as_given(prompts), _as_given(others)
        is_lazy = any(map(nn.parameter.is_lazy, network.parameters()))
        first, second = self._random_state_after_pass(), self._random_state_after_pass()
        self.draws_on_first_use = not (is_lazy or torch.equal(first, second))
        self.state = deepcopy(network.state_dict())

    def _random_state_after_pass(self) -> Tensor:
        """The first pass also makes any lazy weights."""
        with Stream(SHARED_SEED, "first use").seeding_torch():
            self.network.outputs(self.xs.clone(), self.ys.clone())
            return torch.get_rng_state()

    def warn(self, cause: str) -> None:
        warn(str(self.refusal(cause)))

    @property
    def mode(self) -> str:
        return "in training" if self.network.training else "in evaluation"

    def run(self, xs: Tensor, ys: Tensor, seed: int = 0) -> Tensor:
        """From the same state, and with the same dropout."""
        self.network.load_state_dict(self.state)
        with Stream(seed, "dropout").seeding_torch():
            return self.network.outputs(xs.clone(), ys.clone())

    def differs(self, before: Tensor, after: Tensor) -> Tensor:
        """[rows, points]"""
        return has_moved(before, after).reshape(*self.ys.shape, -1).any(-1)

    def disturb_weights(self) -> None:
        """A new model may ignore its input. Some weights, such as a variance, bear less change."""
        first = self.state
        for size in (0.1, 0.01, 0):
            self.network.load_state_dict(first)
            for weight in continuous_weights(self.network):
                weight.add_(size * self.stream.normal(weight.numel()).view(weight.shape))
            self.state = deepcopy(self.network.state_dict())
            if self.run(self.xs, self.ys).isfinite().all():
                return

    def check_repeatable(self) -> None:
        first = self.run(self.xs, self.ys)
        if not first.isfinite().all():
            raise self.refusal(f"gives NaN or infinity {self.mode}, before any training")
        if any(self.differs(first, self.run(self.xs, self.ys)).any() for _ in range(3)):
            raise self.refusal(
                f"is not repeatable {self.mode}: the same prompts gave other outputs. It may draw "
                "random numbers from torch alone, and carry nothing from one call to the next"
            )

    def check_prompts_apart(self) -> None:
        before, is_odd = self.run(self.xs, self.ys), torch.arange(len(self.xs)) % 2 == 1
        for is_kept in (is_odd, ~is_odd):
            xs = torch.where(is_kept[:, None, None], self.xs, self.other_xs)
            ys = torch.where(is_kept[:, None], self.ys, self.other_ys)
            if self.differs(before, self.run(xs, ys))[is_kept].any():
                raise self.refusal(
                    f"lets a prompt see the others in its batch {self.mode}. Is batch_first=True "
                    "missing? BatchNorm does this too, and also sees later labels"
                )

    def check_causal(self) -> None:
        """In each row one label changes for certain, and the later ones at random."""
        before, place = self.run(self.xs, self.ys), torch.arange(self.ys.shape[1])
        # The query's label is always 0, and needs no turn.
        for changed in places_to_try(len(place) - 1, MOST_PLACES, len(self.ys), self.stream):
            ys = torch.where(place > changed, self.other_ys, self.ys)
            ys = torch.where(place == changed, self._other_labels(), ys)
            leaks = self.differs(before, self.run(self.xs, ys)) & (place <= changed)
            if leaks.any():
                raise self.refusal(
                    f"lets a prediction see its own label or a later one: point "
                    f"{int(leaks.any(0).nonzero()[0]) + 1} does, {self.mode}"
                )

    def _other_labels(self) -> Tensor:
        labels = self.network.labels
        if isinstance(labels, Classes):
            return (self.ys + 1) % labels.count
        return -self.ys if isinstance(labels, Signs) else torch.where(self.ys > 0, -1, 1) - self.ys

    def check_gradients(self) -> None:
        with torch.enable_grad():
            total = self.run(self.xs, self.ys).sum()
            try:
                total.backward()
            except RuntimeError as error:
                raise self.refusal(f"cannot be trained: {error}") from None

    def check_graph(self) -> None:
        with torch.enable_grad():
            outputs = self.run(self.xs, self.ys)
        known = set(map(id, self.network.parameters()))
        if any(isinstance(one, nn.Parameter) and id(one) not in known for one in _leaves(outputs)):
            self.warn(
                "uses weights that are not among its parameters, so they are neither trained nor "
                "stored. Keep layers in an nn.ModuleList or nn.ModuleDict, not a plain list or dict"
            )
        if self.network.labels.is_discrete and _are_chances(outputs):
            raise self.refusal(
                "ends in a sigmoid or a softmax, but its outputs are read as logits, so its scores "
                "would be wrong. Leave that last step out"
            )

    def warn_of_counters(self) -> None:
        """A counter may first show in the outputs after many steps."""
        before = _plain_numbers(self.network.model)
        with torch.enable_grad():
            self.run(self.xs, self.ys)
        after = _plain_numbers(self.network.model)
        if changed := [name for name, value in after.items() if value != before.get(name)]:
            self.warn(
                f"changes its attribute {changed[0]} with each pass. That is not stored, and "
                "starts again when a run is loaded or resumed. If outputs use it, make it a buffer"
            )

    def check_stored_whole(self, twin: OwnNetwork) -> None:
        """A trained model is built again, and given its stored weights."""
        twin.eval()
        try:
            twin.load_state_dict(self.state)
        except RuntimeError as error:
            raise self.refusal(
                f"cannot load its own weights: {error} Give a buffer that grows persistent=False"
            ) from None
        with Stream(0, "dropout").seeding_torch():
            outputs = twin.outputs(self.xs.clone(), self.ys.clone())
        if self.differs(self.run(self.xs, self.ys), outputs).any():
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
        before = self.run(self.xs, self.ys)
        if self.differs(before, self.run(self.xs, self.ys, seed=1)).any():
            advice = "F.dropout needs training=self.training"
            self.warn(f"is random in evaluation too, under a fixed seed. {advice}")
        half = (self.xs.shape[1] + 1) // 2
        xs = torch.cat([self.xs[:, :half], self.other_xs[:, half:]], 1)
        if self.differs(before, self.run(xs, self.ys))[:, :half].any():
            self.warn("lets a prediction see later points' x, which no query can")
