"""A network with its optimisers: one step at a time, and all the state needed to resume."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from contextlib import AbstractContextManager, contextmanager, nullcontext
from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel

from icl_lab.core.prompts import Prompts
from icl_lab.core.streams import Stream
from icl_lab.errors import DivergedError, warn
from icl_lab.models import fast_paths
from icl_lab.models.network import Network, TargetLoss
from icl_lab.models.precision import fp32_products
from icl_lab.training.cuda_graph import GraphedStep
from icl_lab.training.distributed import ONE_PROCESS, ProcessGroup
from icl_lab.training.optimizer_state import restore_state, saved_state, weight_names
from icl_lab.training.optimizers import Muon, momentum_at, new_optimizers, rate_factor
from icl_lab.training.settings import TrainSettings

# A loss can blow up and stay finite, since every block normalises its input.
BLOW_UP = 100
# Reading a loss waits for an accelerator, so there they are read so many at a time.
UNREAD_LOSSES = 50
LATEST_LOSSES = 50  # whose mean is shown as progress


class _Losses(nn.Module):
    """A network's `losses` as a `forward`, which is what DDP and the compiler take hold of."""

    def __init__(self, network: Network, loss: TargetLoss | None) -> None:
        super().__init__()
        self.network, self.loss = network, loss

    def forward(self, prompts: Prompts) -> Tensor:
        return self.network.losses(prompts, self.loss)


class Trainer:
    """Trains a network one step at a time."""

    def __init__(
        self,
        network: Network,
        settings: TrainSettings,
        precision: str,
        seed: int = 0,
        group: ProcessGroup = ONE_PROCESS,
        untrained_loss: Callable[[], float] = lambda: 0.0,
    ) -> None:
        self.network, self.settings, self.group = network, settings, group
        self.device, self.seed, self.precision = network.device, seed, precision
        self.prompt_device = network.prompt_device
        self.dropout_stream = "dropout" if group.is_leader else f"dropout/{group.rank}"
        self.weights = list(network.parameters())
        network.eval()  # so that the first step puts all its parts into training mode
        self.pass_size = settings.micro_batch_size or settings.batch_size
        self.is_one_pass = group.size == 1 and self.pass_size >= settings.batch_size
        self.losses = self._compiled_and_distributed(_Losses(network, settings.plugin_loss()))
        dtype = torch.bfloat16 if precision == "bf16" else torch.float32
        with Stream(seed, "optimizer").seeding_torch(self.device):  # a user's may draw its state
            self.optimizers = new_optimizers(network, settings, dtype)
        self.peak_rates = {
            name: [float(parameters["lr"]) for parameters in optimizer.param_groups]
            for name, optimizer in self.optimizers.items()
        }

        self.step = 0
        self.first_loss, self.unread_losses = math.inf, list[Tensor]()
        self.untrained_loss = cache(untrained_loss)  # seldom needed, and it builds a network
        self.latest_losses = deque[float](maxlen=LATEST_LOSSES)
        self.best_step, self.best_loss, self.best_weights = 0, math.inf, dict[str, Tensor]()

        self.graph: GraphedStep | None = None
        self.rates_on_device: dict[str, Tensor] = {}  # a graph would keep a number as recorded
        if settings.cuda_graph:
            self._prepare_graph()

    # One step

    def advance(self, prompts: Prompts) -> None:
        """Take one optimiser step on `prompts`."""
        self.step += 1
        self._set_rates()
        with fp32_products(in_tf32=self.precision == "tf32"), _without_subnormals():
            if self.graph:
                loss = self.graph(prompts)
            else:
                with self._seeded_dropout():
                    loss = self._update_weights(prompts)
        self.unread_losses.append(loss)
        if self.device.type == "cpu" or len(self.unread_losses) == UNREAD_LOSSES:
            self.sync()

    def _seeded_dropout(self) -> AbstractContextManager[None]:
        """Seed torch's generators for this step, unless nothing in it can draw from them."""
        has_plugins = self.settings.has_plugin_optimizer or self.settings.has_plugin_loss
        if self.network.can_be_graphed and not has_plugins:
            return nullcontext()
        return Stream(self.seed, self.dropout_stream, self.step).seeding_torch(self.device)

    def _set_rates(self) -> None:
        factor = rate_factor(self.settings, self.step)
        for name, optimizer in self.optimizers.items():
            rates: list[Any] = [peak * factor for peak in self.peak_rates[name]]
            if self.graph:  # the groups of a built-in optimiser all have one rate
                rates = [self.rates_on_device[name].fill_(rates[0])] * len(rates)
            for parameters, rate in zip(optimizer.param_groups, rates, strict=True):
                parameters["lr"] = rate
            if isinstance(optimizer, Muon) and self.settings.momentum_warmup_steps:
                momentum = momentum_at(self.settings, self.step)
                on_device = self.rates_on_device.get("momentum")
                optimizer.momentum = momentum if on_device is None else on_device.fill_(momentum)

    def _update_weights(self, prompts: Prompts) -> Tensor:
        if not self.network.training:  # asking is quicker than visiting every module
            self.network.train()
        loss = self.add_gradients(prompts)
        if self.settings.clip is not None:
            self._clip_gradients(self.settings.clip)
        with self._same_draws_in_every_process():
            for optimizer in self.optimizers.values():
                optimizer.step()
        for weight in self.weights:
            weight.grad = None
        return loss

    def _clip_gradients(self, limit: float) -> None:
        gradients = [weight.grad for weight in self.weights if weight.grad is not None]
        norm = nn.utils.get_total_norm(gradients)
        if not (norm.is_cpu and norm < limit):  # on a GPU, asking would wait
            nn.utils.clip_grads_with_norm_(self.weights, limit, norm)

    def add_gradients(self, prompts: Prompts) -> Tensor:
        """Add the gradient of the batch's mean loss to each weight's `grad`, and return that loss.
        Neither depends on how the batch is cut into micro-batches and among processes."""
        weight = self.group.size / len(prompts)  # DDP takes the mean over processes
        if self.is_one_pass:
            return self._backward(prompts, weight)
        rows, losses = self.group.rows(len(prompts)), []
        for start in rows[:: self.pass_size]:
            end = min(start + self.pass_size, rows.stop)
            is_held_back = self.group.size > 1 and end < rows.stop
            with self.losses.no_sync() if is_held_back else nullcontext():
                losses.append(self._backward(prompts.rows(slice(start, end)), weight))
        return self.group.mean(torch.stack(losses).sum())

    def _backward(self, prompts: Prompts, weight: float) -> Tensor:
        in_bf16 = self.precision == "bf16"
        with torch.autocast(self.device.type, torch.bfloat16, in_bf16), fast_paths.switched_on():
            loss = self.losses(prompts.to(self.prompt_device)).sum() * weight
        loss.backward()
        return loss.detach()

    # Other ways to run that step

    def _compiled_and_distributed(self, losses: Any) -> Any:
        if self.settings.compile:
            # A CUDA graph reuses its memory at each pass, so its gradients cannot be accumulated.
            is_graphed = self.is_one_pass and self.device.type == "cuda"
            torch.compiler.reset()  # or a worker's earlier runs would shape this one's kernels
            losses.compile(mode="reduce-overhead" if is_graphed else "default")
        if self.group.size == 1:
            return losses
        # A user's model may have idle weights. This also keeps DDP from regrouping the gradients
        # after its first step, which would make a resumed run round otherwise.
        return DistributedDataParallel(losses, find_unused_parameters=True)

    def _same_draws_in_every_process(self) -> AbstractContextManager[None]:
        """Seed an optimiser that adds noise. Each process has its own dropout, and their weights
        would drift apart if the noise came from that stream."""
        if self.group.size == 1:
            return nullcontext()
        return Stream(self.seed, "optimizer", self.step).seeding_torch(self.device)

    def _prepare_graph(self) -> None:
        """Have steps recorded as a CUDA graph where they can be. That they cannot is no error,
        since a run that began on a GPU may go on anywhere."""
        if self.device.type != "cuda":
            obstacle = f"on {self.device.type}"
        elif self.settings.why_no_graph or self.group.size > 1:
            obstacle = f"with {self.settings.why_no_graph or 'torchrun'}"
        elif not self.network.can_be_graphed:
            obstacle = "on this model, whose step cannot be recorded"
        else:
            self.use_graph()
            return
        if self.settings.cuda_graph is True:
            warn(f"train.cuda_graph has no effect {obstacle}")

    def use_graph(self) -> None:
        self.graph = GraphedStep(self._update_weights, self.weights, self._optimizer_tensors)
        for name in (*self.optimizers, "momentum"):
            self.rates_on_device[name] = torch.zeros((), device=self.device)

    def _optimizer_tensors(self) -> list[Tensor]:
        states = (state for one in self.optimizers.values() for state in one.state.values())
        return [tensor for state in states for tensor in state.values()]

    # Watching the loss

    def sync(self) -> None:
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
        """Raise DivergedError for a loss that dwarfs both the first one and an untrained model's.
        The first alone is tiny for a model that is trained already, or early in a curriculum."""
        if not math.isfinite(loss) or (
            loss > BLOW_UP * abs(self.first_loss) and loss > BLOW_UP * self.untrained_loss()
        ):
            raise DivergedError(f"diverged at step {step}: the loss is {loss:.3g}")

    def note_validation(self, loss: float) -> None:
        """Keep the weights if they are the best so far. No test score has a say in that."""
        self._check_loss(self.step, loss)  # no later training loss gives the last update away
        if self.settings.keep == "best" and loss < self.best_loss:
            self.best_step, self.best_loss = self.step, loss
            weights = self.network.state_dict()
            self.best_weights = {name: part.to("cpu", copy=True) for name, part in weights.items()}

    # Checkpoints

    def optimized_names(self) -> dict[str, list[str]]:
        """Return the names of the weights that each optimiser updates, in its own order."""
        return {
            name: weight_names(optimizer, self.network)
            for name, optimizer in self.optimizers.items()
        }

    def state(self) -> dict[str, Tensor]:
        """Return all that resuming takes, as tensors alone, so that it needs no pickle."""
        self.sync()
        state = {f"network/{name}": value for name, value in self.network.state_dict().items()}
        for name, optimizer in self.optimizers.items():
            saved = saved_state(optimizer, self.network, self.settings.has_plugin_optimizer)
            state |= {f"optimizers/{name}/{path}": value for path, value in saved.items()}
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
        for name, optimizer in self.optimizers.items():
            restore_state(optimizer, self.network, _under(f"optimizers/{name}", state))


@contextmanager
def _without_subnormals() -> Iterator[None]:
    """Count numbers under 1e-38 as 0. Sharp attention and a tiny loss give them, and Intel's
    processors are several times slower on them. The switch reaches the calling thread alone,
    and threads started meanwhile would keep it. So it is for runs of one thread."""
    torch.set_flush_denormal(torch.get_num_threads() == 1)
    try:
        yield
    finally:
        torch.set_flush_denormal(False)


def _under(folder: str, state: Mapping[str, Tensor]) -> dict[str, Tensor]:
    prefix = f"{folder}/"
    return {path[len(prefix) :]: value for path, value in state.items() if path.startswith(prefix)}
