"""What the lab assumes of a user's model, tried in training and in evaluation before any work."""

from collections.abc import Iterator
from copy import deepcopy
from typing import TYPE_CHECKING

import torch
from torch import Tensor
from torch.nn import functional as F

from icl_lab.core.prompts import Prompts
from icl_lab.core.spaces import Classes, Signs
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.errors import warn

if TYPE_CHECKING:
    from icl_lab.models.points.own import OwnNetwork

MOST_ROWS, POINTS_IN_PASS = 16, 8192
MOST_PLACES = 512  # of a longer prompt, half of these are its first places, and half are drawn
TOLERANCE = 1e-5  # of the largest output, for kernels such as the FFT that round across places


@torch.no_grad()
def check_model(network: "OwnNetwork", twin: "OwnNetwork") -> None:
    """Both are new, and built under the same seed. Their weights are spoilt."""
    task, stream = network.task, Stream(SHARED_SEED, "causal")
    rows = max(2, min(MOST_ROWS, POINTS_IN_PASS // (task.context_points + 1)))
    prompts, others = task.sample(rows, stream), task.sample(rows, stream)
    if not list(network.parameters()):
        raise network.plugin.refusal("has no parameters to train")
    trial = _Trial(network, prompts, others, stream)
    trial.disturb_weights()
    for is_training in (False, True):
        network.train(is_training)
        trial.check_repeatable()
        trial.check_prompts_apart()
        trial.check_causal()
    trial.check_gradients()
    network.eval()
    trial.check_stored_whole(twin)
    trial.warn_of_oddities()


def _as_given(prompts: Prompts) -> tuple[Tensor, Tensor]:
    return torch.cat([prompts.x, prompts.queries], 1), F.pad(prompts.y, (0, 1))


class _Trial:
    def __init__(
        self, network: "OwnNetwork", prompts: Prompts, others: Prompts, stream: Stream
    ) -> None:
        self.network, self.stream, self.refusal = network, stream, network.plugin.refusal
        (self.xs, self.ys), (self.other_xs, self.other_ys) = _as_given(prompts), _as_given(others)
        with stream.seeding_torch():
            network.outputs(self.xs.clone(), self.ys.clone())  # which makes any lazy weights
        self.state = deepcopy(network.state_dict())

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
        size = max(1.0, float(before.abs().max()))
        is_close = after.isclose(before, rtol=TOLERANCE, atol=TOLERANCE * size)
        return ~is_close.reshape(*self.ys.shape, -1).all(-1)

    def disturb_weights(self) -> None:
        """A new model may ignore its input. Some weights, such as a variance, bear less change."""
        first = self.state
        for size in (0.1, 0.01, 0):
            self.network.load_state_dict(first)
            for weight in self.network.parameters():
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
        for changed in self._places():
            ys = torch.where(place > changed, self.other_ys, self.ys)
            ys = torch.where(place == changed, self._other_labels(), ys)
            leaks = self.differs(before, self.run(self.xs, ys)) & (place <= changed)
            if leaks.any():
                raise self.refusal(
                    f"lets a prediction see its own label or a later one: point "
                    f"{int(leaks.any(0).nonzero()[0]) + 1} does, {self.mode}"
                )

    def _places(self) -> Iterator[Tensor]:
        """One for each row, [rows, 1]. The query's label is always 0, and needs no turn."""
        count, rows, half = self.ys.shape[1] - 1, len(self.ys), MOST_PLACES // 2
        places = torch.arange(count)
        if count > MOST_PLACES:
            places = torch.cat([places[:half], half + self.stream.permutation(count - half)[:half]])
        for start in range(0, len(places), rows):
            yield places[torch.arange(start, start + rows) % len(places), None]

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

    def check_stored_whole(self, twin: "OwnNetwork") -> None:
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
                "constant in a buffer, or draw it from torch"
            )

    def warn_of_oddities(self) -> None:
        before = self.run(self.xs, self.ys)
        if self.differs(before, self.run(self.xs, self.ys, seed=1)).any():
            advice = "F.dropout needs training=self.training"
            warn(str(self.refusal(f"is random in evaluation too, under a fixed seed. {advice}")))
        half = (self.xs.shape[1] + 1) // 2
        xs = torch.cat([self.xs[:, :half], self.other_xs[:, half:]], 1)
        if self.differs(before, self.run(xs, self.ys))[:, :half].any():
            warn(str(self.refusal("lets a prediction see later points' x, which no query can")))
