"""A network with its optimisers: one step at a time, and all the state needed to resume."""

import math
from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from functools import cache

import torch
from torch import Tensor, nn

from icl_lab.core.prompts import Prompts
from icl_lab.core.streams import Stream
from icl_lab.errors import DivergedError, warn
from icl_lab.models.network import Network
from icl_lab.models.precision import fp32_products
from icl_lab.training.cuda_graph import GraphedStep
from icl_lab.training.distributed import ALONE, Team
from icl_lab.training.gradients import Gradients
from icl_lab.training.muon import Muon, decays
from icl_lab.training.settings import TrainSettings

# A loss can blow up and stay finite, since every block normalises its input.
BLOW_UP = 100
# Reading a loss waits for an accelerator, so there they are read so many at a time.
UNREAD_LOSSES = 50
LATEST_LOSSES = 50  # whose mean is shown as progress


class Trainer:
    def __init__(
        self,
        network: Network,
        settings: TrainSettings,
        precision: str,
        seed: int = 0,
        team: Team = ALONE,
        untrained_loss: Callable[[], float] = lambda: 0.0,
    ) -> None:
        self.network, self.settings, self.team = network, settings, team
        self.device, self.seed = network.device, seed
        self.dtype = torch.bfloat16 if precision == "bf16" else torch.float32
        self.is_tf32 = precision == "tf32"
        self.gradients = Gradients(network, settings, self.dtype, team)
        self.step = 0
        self.first_loss, self.unread_losses = math.inf, list[Tensor]()
        self.untrained_loss = cache(untrained_loss)  # seldom needed, and it builds a network
        self.latest_losses = deque[float](maxlen=LATEST_LOSSES)
        self.best_step, self.best_loss, self.best_weights = 0, math.inf, dict[str, Tensor]()

        matrices = network.hidden_matrices() if settings.optimizer == "muon" else []
        matrices = [matrix for matrix in matrices if matrix.is_floating_point()]  # not complex
        if settings.optimizer == "muon" and not matrices:
            warn("train.muon_lr has no effect: the model has no hidden matrices, so Adam takes all")
        for_muon = set(matrices)
        rest = [weight for weight in network.parameters() if weight not in for_muon]
        groups = [
            {"params": weights, "weight_decay": settings.weight_decay if is_decayed else 0}
            for is_decayed in (True, False)
            if (weights := [weight for weight in rest if decays(weight) == is_decayed])
        ]
        can_fuse = self.device.type == "cuda" and not any(map(torch.is_complex, rest))
        adam = torch.optim.AdamW(groups, settings.lr, fused=can_fuse)
        self.optimizers: dict[str, torch.optim.Optimizer] = {"adam": adam}
        if matrices:
            self.optimizers["muon"] = Muon(
                matrices, settings.muon_lr, settings.weight_decay, self.dtype
            )

        self.graph: GraphedStep | None = None
        self.rates_on_device: dict[str, Tensor] = {}  # a graph would keep a number as recorded
        if settings.cuda_graph:
            self._prepare_graph()

    def _prepare_graph(self) -> None:
        """A run that began on a GPU may go on anywhere, so an obstacle is no error."""
        if self.device.type != "cuda":
            warn(f"train.cuda_graph has no effect on {self.device.type}")
        elif self.settings.compile or not self.gradients.is_one_pass:
            warn("train.cuda_graph has no effect with compile, micro-batches or torchrun")
        elif not self.network.can_be_graphed:
            warn("train.cuda_graph has no effect: this model's step cannot be recorded")
        else:
            self.graph = GraphedStep(self._graphed_step, self.device)
            for name in self.optimizers:
                self.rates_on_device[name] = torch.zeros((), device=self.device)

    def advance(self, prompts: Prompts) -> None:
        """Take one step on `prompts`."""
        self.step += 1
        self._set_rates()
        with fp32_products(self.is_tf32), _without_subnormals():
            self._take_step(prompts)
        if self.device.type == "cpu" or len(self.unread_losses) == UNREAD_LOSSES:
            self.settle()

    def _take_step(self, prompts: Prompts) -> None:
        if self.graph:
            self.unread_losses.append(self.graph(prompts))
        else:
            self.network.train()
            dropout = "dropout" if self.team.is_leader else f"dropout/{self.team.rank}"
            with Stream(self.seed, dropout, self.step).seeding_torch(self.device):
                self.unread_losses.append(self.gradients.add(prompts))
            self._update_weights()

    def _set_rates(self) -> None:
        for name, optimizer in self.optimizers.items():
            rate = optimizer.defaults["lr"] * self.settings.rate_factor(self.step)
            if self.graph:
                rate = self.rates_on_device[name].fill_(rate)
            for group in optimizer.param_groups:
                group["lr"] = rate

    def _update_weights(self) -> None:
        if self.settings.clip is not None:
            nn.utils.clip_grad_norm_(self.network.parameters(), self.settings.clip)
        for optimizer in self.optimizers.values():
            optimizer.step()
        self.network.zero_grad()

    def _graphed_step(self, prompts: Prompts) -> Tensor:
        self.network.train()
        for group in self.optimizers["adam"].param_groups:  # it warns if this is set needlessly
            group["capturable"] = torch.cuda.is_current_stream_capturing()
        loss = self.gradients.add(prompts)
        self._update_weights()
        return loss

    def settle(self) -> None:
        """Wait for the steps so far, and raise if one of them diverged."""
        if not self.unread_losses:
            return
        losses, self.unread_losses = torch.stack(self.unread_losses).tolist(), []
        for step, loss in enumerate(losses, self.step - len(losses) + 1):
            self._check_loss(step, loss)
            if step == 1:
                self.first_loss = loss
        self.latest_losses.extend(losses)

    def _check_loss(self, step: int, loss: float) -> None:
        """The first loss is a poor yardstick by itself: it is tiny for a model that is trained
        already, or at the start of a curriculum. So a loss must also dwarf an untrained model's."""
        if not math.isfinite(loss) or (
            loss > BLOW_UP * self.first_loss and loss > BLOW_UP * self.untrained_loss()
        ):
            raise DivergedError(f"diverged at step {step}: the loss is {loss:.3g}")

    def note_validation(self, loss: float) -> None:
        """Only the loss comes here, so that no test score can choose the weights."""
        self._check_loss(self.step, loss)  # no later training loss gives the last update away
        if self.settings.keep == "best" and loss < self.best_loss:
            self.best_step, self.best_loss = self.step, loss
            weights = self.network.state_dict()
            self.best_weights = {name: part.to("cpu", copy=True) for name, part in weights.items()}

    def optimized_names(self) -> dict[str, list[str]]:
        """Return the names of the weights that each optimiser updates, in its own order."""
        name_of = {weight: name for name, weight in self.network.named_parameters()}
        return {
            name: [name_of[weight] for group in one.param_groups for weight in group["params"]]
            for name, one in self.optimizers.items()
        }

    def state(self) -> dict[str, Tensor]:
        """Tensors alone, so that a checkpoint needs no pickle."""
        self.settle()
        state = {f"network/{name}": value for name, value in self.network.state_dict().items()}
        weight_names = self.optimized_names()
        for name, optimizer in self.optimizers.items():
            for index, values in optimizer.state_dict()["state"].items():
                prefix = f"optimizers/{name}/{weight_names[name][index]}"
                state |= {f"{prefix}/{key}": value for key, value in values.items()}
        first_loss = torch.tensor(self.first_loss, dtype=torch.float64)
        if self.best_weights:
            state |= {f"best/{name}": value for name, value in self.best_weights.items()}
            state["best_step"] = torch.tensor(self.best_step)
            state["best_loss"] = torch.tensor(self.best_loss, dtype=torch.float64)
        return state | {"step": torch.tensor(self.step), "first_loss": first_loss}

    def restore(self, state: Mapping[str, Tensor]) -> None:
        self.step, self.first_loss = int(state["step"]), float(state["first_loss"])
        self.network.load_state_dict(_under("network", state))
        if weights := _under("best", state):
            self.best_step, self.best_loss = int(state["best_step"]), float(state["best_loss"])
            self.best_weights = weights
        for name, weight_names in self.optimized_names().items():
            by_index: dict[int, dict[str, Tensor]] = defaultdict(dict)
            for path, value in _under(f"optimizers/{name}", state).items():
                weight, _, key = path.rpartition("/")
                by_index[weight_names.index(weight)][key] = value
            optimizer = self.optimizers[name]
            optimizer.load_state_dict(optimizer.state_dict() | {"state": by_index})


@contextmanager
def _without_subnormals() -> Iterator[None]:
    """Sharp attention and a tiny loss give numbers under 1e-38, on which Intel's processors are
    several times slower, so they count as 0. The switch reaches the calling thread alone, and
    threads started meanwhile would keep it. So it is for runs of one thread."""
    torch.set_flush_denormal(torch.get_num_threads() == 1)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def _under(folder: str, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    prefix = f"{folder}/"
    return {path[len(prefix) :]: value for path, value in state.items() if path.startswith(prefix)}
