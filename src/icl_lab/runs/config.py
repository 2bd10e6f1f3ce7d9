"""A run's config: everything that decides one model's weights, and the id that it hashes to."""

from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, Self

import torch
from pydantic import Field, SerializeAsAny, ValidationInfo, field_validator, model_validator

from icl_lab.config.settings import Settings, digest, raw_choice
from icl_lab.core.capabilities import AdaptsToRun, DrawsOnDevice, FromDataset, HasLineage
from icl_lab.core.prompts import Prompts
from icl_lab.core.streams import DeviceStream, Stream
from icl_lab.core.task import Task
from icl_lab.errors import InputError, located
from icl_lab.models.network import Network
from icl_lab.models.no_model import NoModel
from icl_lab.models.settings import ModelSettings
from icl_lab.models.sites import SiteMap
from icl_lab.plugins.record import UsesPlugins, plugins_in
from icl_lab.plugins.registry import is_stored
from icl_lab.runs import tensorboard
from icl_lab.runs.lineage import Ancestor, tasks_trained_on
from icl_lab.runs.model_kinds import parse_model
from icl_lab.runs.task_kinds import parse_task
from icl_lab.runs.validation import check_goal
from icl_lab.store.locating import locate
from icl_lab.training.batches_ahead import BatchesAhead
from icl_lab.training.distributed import ONE_PROCESS, ProcessGroup
from icl_lab.training.hardware import MIN_STEP_FOR_THREADS, Hardware
from icl_lab.training.settings import TrainSettings
from icl_lab.training.trainer import Trainer

MAX_BATCH_NUMBERS = 10**8
UNTRAINED_LOSS_PROMPTS = 16

_SITE_MAPS: dict[str, SiteMap] = {}  # finding one takes building a network
_SIZES: dict[str, "Sizes"] = {}  # and so does this


class Sizes(NamedTuple):
    """A model's sizes. Each is None where it is not known."""

    parameters: int | None = None
    state_size: int | None = None  # how many numbers the model keeps of a training context


class RunConfig(UsesPlugins):
    """The settings of one run: its seed, its task, its model and its training."""

    incidental = frozenset({"ancestors"})  # the parent's weights stand for them in the id

    seed: int = Field(
        0, ge=0, lt=2**63, description="Decides the initial weights and the training batches."
    )
    data: SerializeAsAny[Task]
    model: SerializeAsAny[ModelSettings]
    train: TrainSettings
    imported: str = ""  # the SHA-256 of weights that were trained elsewhere
    pool_is_lost: bool = False  # they were trained on a pool of tasks that was never saved
    parent: str = ""  # the SHA-256 of the weights that `train.start_from` names
    ancestors: tuple[Ancestor, ...] = ()  # from the first model to the parent
    data_start: dict[str, int] = {}  # where the parent left the curricula and fixed sets

    _trained_on: Task | None = None  # see `tested_on`

    @classmethod
    def defaults_for(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        return {"data": None, "model": None, "train": None}

    def lineage_of_child(self, name: str, step: int) -> tuple[Ancestor, ...]:
        """Return the ancestors of a run that starts from this one's weights at `step`."""
        return *self.ancestors, Ancestor(
            name=name,
            id=self.id,
            step=step,
            recipe=digest(self.identity_across_seeds()),
            code=self.code,
            data=self.data,
            data_seed=self.data_seed,
            data_start=self.data_start,
        )

    def with_lineage(self, ancestors: tuple[Ancestor, ...], data_start: dict[str, int]) -> Self:
        """Return this config for a run with these ancestors, whose data goes on at `data_start`."""
        data = self.data
        if isinstance(data, HasLineage):
            data = data.following(tasks_trained_on(ancestors), data_start)
        lineage = {"ancestors": ancestors, "data_start": data_start, "data": data}
        return self.model_copy(update=lineage)

    def tested_on(self, task: Task, code: Mapping[str, str] | None = None) -> Self:
        """Return a copy whose `data` is a task that it is tested on, with the record `code` of that
        task's plug-ins. The copy is for an analysis's checks and charts, and names no folder."""
        task = task.as_test() if isinstance(task, AdaptsToRun) else task
        config = self.model_copy(update={"data": task, "code": {**self.code, **(code or {})}})
        config._trained_on = self.trained_on
        return config.with_lineage(self.ancestors, {}) if self.parent else config

    @property
    def trained_on(self) -> Task:
        """The task that its model is built for. That is `data`, except after `tested_on`."""
        return self._trained_on or self.data

    @property
    def longest_context(self) -> int | None:
        """The most points that its model has room for, if it has a limit."""
        return self.model.longest_context(self.trained_on)

    @model_validator(mode="after")
    def _tell_data_its_lineage(self) -> Self:
        if self.parent:
            self.__dict__["data"] = self.with_lineage(self.ancestors, self.data_start).data
        return self

    @field_validator("data", mode="before")
    @classmethod
    def _data_by_kind(cls, given: Any) -> Settings:
        return parse_task(given)

    @field_validator("model", mode="before")
    @classmethod
    def _model_for_data(cls, given: Any, info: ValidationInfo) -> Settings:
        if "data" not in info.data:  # `data` is wrong, and has its own message
            return parse_model(None, parse_task(None))
        return parse_model(given, info.data["data"])

    @field_validator("train", mode="before")
    @classmethod
    def _with_defaults_of_model(cls, given: Any, info: ValidationInfo) -> Any:
        if not {"data", "model"} <= info.data.keys() or not isinstance(given, Mapping | None):
            return given
        defaults = dict(info.data["model"].training)
        recipe = raw_choice(given, "recipe")
        if recipe not in (None, defaults.get("recipe", "tuned")):  # another recipe is taken whole
            defaults = {}
        defaults |= info.data["data"].training
        return TrainSettings.with_defaults(given or {}, defaults)

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        numbers = self.data.prompt_length * self.data.x_space.dim
        if self.train.batch_size * numbers > MAX_BATCH_NUMBERS:
            raise InputError(
                f"train.batch_size × data.points × data.dim is over {MAX_BATCH_NUMBERS:,}"
            )
        self.model.check_settings(self.data)
        return self

    @model_validator(mode="after")
    def _check_can_train(self) -> Self:
        if self.has_model and isinstance(self.data, FromDataset):
            raise InputError(
                f"a model that trained on a {self.data.kind} could answer its tests from memory. "
                "Train on another task, and give this one as an analysis's `data`"
            )
        return self

    @model_validator(mode="after")
    def _check_device_batches(self) -> Self:
        can_draw = isinstance(self.data, DrawsOnDevice) and not any(plugins_in(self.data))
        if self.train.device_batches and not can_draw:
            raise InputError("train.device_batches is for the built-in families of `functions`")
        return self

    @model_validator(mode="after")
    def _check_goal(self) -> Self:
        if not is_stored():
            with located("train.stop_at"):
                check_goal(self.data, self.train)
        return self

    @model_validator(mode="after")
    def _check_imported(self) -> Self:
        if self.pool_is_lost and not self.imported:
            raise InputError("pool_is_lost is only for `icl import` to write")
        if bool(self.parent) != bool(self.train.start_from):
            raise InputError("parent is the lab's own record of train.start_from: leave it out")
        if (self.ancestors or self.data_start) and not self.parent:
            raise InputError("ancestors and data_start are the lab's own record: leave them out")
        return self

    def unused(self) -> set[str]:
        records = "imported", "pool_is_lost", "parent", "data_start"
        return {key for key in records if not getattr(self, key)}

    @property
    def id(self) -> str:
        return digest(self.identity())

    @property
    def origin(self) -> str:
        """The id of the first model that this run descends from, or its own if it has no parent.
        Runs of one origin are not independent seeds."""
        return self.ancestors[0].id if self.ancestors else self.parent or self.id

    def identity_across_seeds(self) -> dict[str, Any]:
        """Return the part of `identity` that all the seeds of this run share. Those may descend
        from the other seeds of its parent's run."""
        keys = {key: value for key, value in self.identity().items() if key != "seed"}
        if self.ancestors and (recipe := self.ancestors[-1].recipe):
            keys["parent"] = [recipe, locate(self.train.start_from)[1]]
            keys["data_start"] = sorted(self.data_start)
        return keys

    @property
    def data_seed(self) -> int:
        """The seed of the training prompts. A child gets a new one, or it would see its parent's
        very prompts again."""
        return int(digest([self.seed, self.parent]), 16) if self.parent else self.seed

    @property
    def steps_label(self) -> str:
        """The length of training in words, such as `20 steps after its ancestors' 5,000`."""
        steps, before = (
            f"{self.train.steps:,} steps",
            sum(ancestor.step for ancestor in self.ancestors),
        )
        steps = f"up to {steps}" if self.train.stop_at else steps
        return f"{steps} after its ancestors' {before:,}" if before else steps

    @property
    def has_model(self) -> bool:
        return not isinstance(self.model, NoModel)

    @property
    def why_no_ideal_learner(self) -> str:
        """Why perfect training would not give its task's ideal learner, or nothing if it would."""
        if self.train.has_plugin_loss:
            return f"the ideal learner minimises the default loss, and not {self.train.loss}"
        return "its pool of training tasks was never saved" if self.pool_is_lost else ""

    @property
    def folder_name(self) -> str:
        return f"{self.data.label}-seed{self.seed}-{self.id}"

    def prompt_cost(self, queries: int) -> float:
        """Estimate the floating-point operations of a whole context with so many `queries`."""
        return self.model.cost(self.data, self.data.context_points, queries)

    @property
    def step_cost(self) -> float:
        """An estimate of a training step's floating-point operations. The backward pass counts as
        two forward ones."""
        return (
            3
            * self.train.batch_size
            * self.prompt_cost(self.data.prompt_length - self.data.context_points)
        )

    def standalone_hardware(self, device: str, threads: int | None) -> Hardware:
        """Choose the hardware for training outside a study, where a small run takes one thread.

        Threads decide rounding, so their default follows from the run's size and never from the
        machine's load. The cost of a user's code is unknown.
        """
        hardware = Hardware.choose(device, threads)
        has_known_cost = not (any(plugins_in((self.data, self.model))) or self.model.is_pretrained)
        if threads or hardware.device != "cpu" or not has_known_cost:
            return hardware
        return replace(hardware, threads=1) if self.step_cost < MIN_STEP_FOR_THREADS else hardware

    def check_model(self) -> None:
        """Refuse tasks that the model cannot take whole. This may load a tokenizer."""
        if self.train.tensorboard:
            tensorboard.check_installed()
        self.data.check()
        if self.code:
            self.batch_at(1)  # so that an error in a user's sampler shows before any work
        self.model.check(self.data)

    @torch.enable_grad()
    def check_training(self) -> None:
        """Try a user's loss and optimiser on the untrained model, and refuse one that fails."""
        if loss := self.train.plugin_loss():
            loss.check(self.new_network(), self.batch_at(1).rows(slice(UNTRAINED_LOSS_PROMPTS)))
        if optimizer := self.train.plugin_optimizer():
            optimizer.check(self.new_network)

    def site_map(self) -> SiteMap:
        key = digest([self.model.identity(), self.trained_on.identity(), self.code])
        if key not in _SITE_MAPS:
            _SITE_MAPS[key] = self.model.site_map(self.trained_on)
        return _SITE_MAPS[key]

    def sizes(self, network: Network | None = None) -> Sizes:
        """Return the model's sizes. A pretrained model's parameters are counted only if its
        `network` is passed."""
        if network is not None:
            count = sum(weight.numel() for weight in network.parameters())
            return Sizes(count, self.model.state_size(self.data))
        if self.model.is_pretrained or not self.has_model:
            return Sizes()
        key = digest([self.model.identity(), self.data.identity(), self.code])
        if key not in _SIZES:
            _SIZES[key] = self.sizes(self.new_network())
        return _SIZES[key]

    def batch_at(self, step: int, device: str = "cpu") -> Prompts:
        """Draw the training prompts of a step: on the CPU or, with `train.device_batches`, on
        `device`."""
        seed = self.data_seed
        if self.train.device_batches:
            stream = DeviceStream(seed, "train", step, torch.device(device))
            return self.data.sample(self.train.batch_size, stream)
        return self.data.batch(self.train.batch_size, seed, step)

    def batches_for(
        self, trainer: Trainer, samplers: Executor | None = None
    ) -> Callable[[int], Prompts]:
        """Return `batch_at` for that trainer's device. `samplers` draw its batches ahead, unless
        the run has plug-ins, which they lack."""
        if self.train.device_batches or self.code or samplers is None:
            return partial(self.batch_at, device=str(trainer.device))
        return BatchesAhead(self.batch_at, self.train.steps, samplers, trainer.prompt_device)

    def new_network(self, blueprint: Path | None = None) -> Network:
        """Build the untrained network. That is done on the CPU, so that it is the same for every
        device."""
        with Stream(self.seed, "weights").seeding_torch():
            return self.model.build(self.data, blueprint)

    @torch.no_grad()
    def untrained_loss(self) -> float:
        """Return the size of the untrained network's loss on a few prompts past any curriculum."""
        prompts = next(self.data.validation_batches(UNTRAINED_LOSS_PROMPTS))
        losses = self.new_network().eval().losses(prompts, self.train.plugin_loss())
        return float(losses.abs().mean())

    def new_trainer(
        self, hardware: Hardware, precision: str = "", group: ProcessGroup = ONE_PROCESS
    ) -> Trainer:
        """Set this process up to compute on `hardware`, and return a trainer of the untrained
        network."""
        hardware.activate()
        precision = precision or hardware.precision_for(self.train.precision)
        network = self.new_network().to(hardware.device)
        return Trainer(network, self.train, precision, self.seed, group, self.untrained_loss)
