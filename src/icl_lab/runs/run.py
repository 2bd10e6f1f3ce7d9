"""Training a config into its folder, and opening that folder as a predictor."""

import platform
from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Executor
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from icl_lab.config.files import to_yaml
from icl_lab.config.overrides import flatten
from icl_lab.errors import DamagedError, InputError, describe, located
from icl_lab.models.network import Network
from icl_lab.models.predictor import ModelPredictor
from icl_lab.runs import tensorboard
from icl_lab.runs.code_changes import change_of_answers, keep_fingerprint, refuse_change
from icl_lab.runs.config import RunConfig, Sizes
from icl_lab.runs.learning import has_learned_by_its_loss, shortfall_of
from icl_lab.runs.parents import Parent
from icl_lab.runs.run_file import stored_config
from icl_lab.runs.unused_keys import ALWAYS_MEANT
from icl_lab.runs.validation import Validation
from icl_lab.store import files
from icl_lab.store.migrations.learning import recorded_shortfall
from icl_lab.store.migrations.runs import migrate_run
from icl_lab.store.run_folder import RunFolder
from icl_lab.store.status import Status
from icl_lab.training.batches_ahead import sampler_pool
from icl_lab.training.distributed import ONE_PROCESS, ProcessGroup
from icl_lab.training.hardware import Hardware
from icl_lab.training.loop import follow, train
from icl_lab.training.trainer import Trainer
from icl_lab.version import __version__


@dataclass(frozen=True)
class Run:
    """A run's config, with the folder that it is trained into."""

    config: RunConfig
    folder: RunFolder

    @classmethod
    def open(cls, path: Path) -> "Run":
        """Open a stored run. Raise InputError if its config.yaml was edited."""
        folder = RunFolder(path)
        run = cls(stored_config(folder), folder)
        if run.config.id != folder.read_marker()["id"]:
            raise InputError(f"{folder.config_path} was edited after its run began")
        return run

    def check_folder(self) -> None:
        """Refuse a folder that holds anything but this very run."""
        self.folder.check_writable()
        if self.folder.exists() and self.folder.read_marker()["id"] != self.config.id:
            old = flatten(Run.open(self.folder.path).config.identity())
            new = flatten(self.config.identity())
            changes = [
                f"{key} is {old.get(key)} there and {new.get(key)} here"
                for key in {**old, **new}
                if old.get(key) != new.get(key)
            ]
            raise InputError(
                f"{self.folder.path} holds another run: {'; '.join(changes)}. Choose a new folder"
            )

    def check_parent(self) -> None:
        """Refuse a parent whose weights are gone, do not fit, or no longer answer as they did.
        A run that has a checkpoint needs them no longer."""
        if not self.config.parent or self.folder.checkpoint_path.exists():
            return
        with located("train.start_from"):
            parent = Run.open(Parent.named(self.config.train.start_from).folder.path)
        if not self.config.model.is_pretrained:
            self._load_parent(self.config.new_network())
        refuse_change(parent, change_of_answers(parent))

    def train(
        self,
        hardware: Hardware,
        on_step: Callable[[int], None] = lambda _: None,
        must_pause: Callable[[int], bool] = lambda _: False,
        group: ProcessGroup = ONE_PROCESS,
    ) -> None:
        """Train to the end, from wherever the folder stands. A failure is recorded, then raised."""
        with (
            sampler_pool(hardware, runs=1) as samplers,
            closing(self.steps(hardware, must_pause, group, samplers)) as steps,
        ):
            for step in steps:
                on_step(step)

    def steps(
        self,
        hardware: Hardware,
        must_pause: Callable[[int], bool] = lambda _: False,
        group: ProcessGroup = ONE_PROCESS,
        samplers: Executor | None = None,
    ) -> Generator[int, None, None]:
        """Train as `train` does, and yield each step's number. `samplers` draw batches ahead."""
        config, folder = self.config, self.folder
        if config.train.batch_size < group.size:
            raise InputError(f"train.batch_size is under the number of processes, {group.size}")
        if not group.is_leader:
            self._follow(hardware, group)
            return
        with folder.locked():
            self.check_folder()
            migrate_run(folder)
            if folder.recorded_status().state == "done":
                group.gather(None)
                return
            if config.imported:
                raise InputError(
                    "an imported run cannot be trained here: remove the key `imported`"
                )
            hardware, precision = self._begin(hardware, group)
            group.gather((hardware.threads, precision))
            trainer = self._new_trainer(hardware, precision, group)
            self.record_sizes(trainer.network)
            trainer.network.save_blueprint(folder.blueprint_path)
            batch_at = config.batches_for(trainer, samplers)
            try:
                validation = Validation(config.data, config.train)
                validate = partial(self._validate, validation, trainer)
                conclude = partial(self.record_shortfall, trainer.network)
                yield from train(trainer, batch_at, validate, conclude, folder, must_pause)
            except Exception as error:
                seconds = folder.recorded_status().seconds
                folder.write_status(Status("failed", trainer.step, seconds, describe(error)))
                raise
            finally:
                trainer.graph = None  # it refers to the trainer, so neither would be freed
            if folder.recorded_status().state == "done":
                keep_fingerprint(self)

    def _follow(self, hardware: Hardware, group: ProcessGroup) -> None:
        """Train in a process that is not the leader. The leader sends its threads and precision, or
        nothing if the run is done."""
        if agreed := group.gather(None)[0]:
            threads, precision = agreed
            trainer = self._new_trainer(replace(hardware, threads=threads), precision, group)
            follow(trainer, self.config.batches_for(trainer), self.folder)

    def _new_trainer(self, hardware: Hardware, precision: str, group: ProcessGroup) -> Trainer:
        """Make the trainer, with the parent's weights unless a checkpoint will replace them."""
        trainer = self.config.new_trainer(hardware, precision, group)
        if self.config.parent and not self.folder.checkpoint_path.exists():
            self._load_parent(trainer.network)
        return trainer

    def _load_parent(self, network: Network) -> None:
        with located("train.start_from"):
            parent = Parent.named(self.config.train.start_from)
        parent.load_into(network, self.config.parent)

    def _validate(self, validation: Validation, trainer: Trainer) -> tuple[pd.DataFrame, bool]:
        points = validation.score(trainer.network)
        if self.config.train.tensorboard:
            tensorboard.add_points(self.folder.path, trainer.step, points)
        return points, validation.meets_goal(points)

    def _begin(self, hardware: Hardware, group: ProcessGroup) -> tuple[Hardware, str]:
        """Choose the hardware and the precision, and record them with the config."""
        folder = self.folder
        made_with = folder.read_marker()["made_with"] if folder.checkpoint_path.exists() else []
        if made_with and made_with[-1]["processes"] == group.size:
            hardware = hardware.resuming(made_with[-1]["device"], made_with[-1]["threads"])
        precision = hardware.precision_for(wanted := self.config.train.precision)
        if wanted == "auto" and made_with and made_with[-1]["precision"] == "fp32":
            precision = "fp32"  # as the run began. Only bf16 may give way, on older hardware
        if made_with[-1:] != [environment := _environment(hardware, precision, group)]:
            made_with.append(environment)
        self.record(made_with)
        return hardware, precision

    def record(self, made_with: list[dict[str, Any]]) -> None:
        """Write the run's marker and its config.yaml. `made_with` lists the environments that it
        has trained in."""
        origin = self._parent_record() or self._pretrained_record()
        self.folder.write_marker(id=self.config.id, made_with=made_with, **origin)
        idle = self.config.data.unused() & ALWAYS_MEANT  # so that this file is a run file too
        content = to_yaml(self.config.model_dump(mode="json", exclude={"data": idle}))
        files.write_bytes(self.folder.config_path, content.encode())

    def _parent_record(self) -> dict[str, Any]:
        if not self.config.ancestors:
            return {}
        return {"parent": self.config.ancestors[-1].model_dump(include={"name", "id", "step"})}

    def _pretrained_record(self) -> dict[str, Any]:
        checksums = self.config.model.pretrained_checksums()
        return {"pretrained": checksums} if checksums else {}

    def check_pretrained_files(self) -> None:
        """Refuse a run that began from other files than those now in its pretrained model's
        folder. It would pass for a run of today's model, and be pooled with that one's seeds."""
        then = self.folder.read_marker().get("pretrained") if self.folder.exists() else None
        if then and self._pretrained_record().get("pretrained", then) != then:
            raise InputError(
                f"{self.folder.path} began from other files than model.name now holds. Restore "
                "them, or give the new model another name or the run another folder"
            )

    def record_sizes(self, network: Network) -> None:
        marker = self.folder.read_marker() | self.config.sizes(network)._asdict()
        self.folder.write_marker(**marker)

    def record_shortfall(self, network: Network) -> None:
        """Record whether `network` beats the best guess. That is done now, so that a report needs
        no weights."""
        shortfall = shortfall_of(ModelPredictor(network), self.config.data)
        loss = self.config.train.plugin_loss()
        if shortfall and loss and has_learned_by_its_loss(network, self.config.data, loss):
            shortfall = ""
        self.folder.write_marker(**self.folder.read_marker() | {"shortfall": shortfall})

    def sizes(self) -> Sizes:
        """Return the model's recorded sizes. Without a record they are counted, unless that would
        take a plug-in."""
        marker = self.folder.read_marker() if self.folder.exists() else {}
        if "parameters" in marker:
            return Sizes(marker["parameters"], marker["state_size"])
        return Sizes() if self.config.code else self.config.sizes()

    def final_metrics(self) -> pd.DataFrame:
        """Return the validation of the weights that were kept, which is empty until the run is
        done."""
        status, metrics = self.folder.recorded_status(), self.folder.metrics()
        final = metrics[metrics["step"] == status.kept_step]
        if final.empty and status.state == "done":  # or it would pass for a model that learned
            raise DamagedError(f"{self.folder.path}: metrics.csv is missing or cut short")
        return final

    def shortfall(self) -> str:
        """Return a sentence with the numbers that show that the model never learned its training
        tasks, or "" if it did."""
        if self.config.pool_is_lost:  # the run was validated on other tasks
            return ""
        if (final := self.final_metrics()).empty:
            return ""
        return recorded_shortfall(self.folder.read_marker(), final, self.config)

    def summary(self) -> Iterator[str]:
        """Yield the final validation, as lines of text."""
        train, status = self.config.train, self.folder.recorded_status()
        if train.stop_at and status.goal_step:
            yield f"Met its goal, {train.stop_at.label}, at step {status.goal_step}"
        elif train.stop_at:
            yield f"Never met its goal, {train.stop_at.label}, in {status.step} steps"
        if train.keep == "best":
            yield f"Kept step {status.kept_step}, of least validation loss"
        for row in self.final_metrics().itertuples():
            interval = f"95% interval {row.ci_low:.3f} to {row.ci_high:.3f}"
            yield f"{row.metric} on {row.on}: {row.value:.3f} ({interval})"
        if shortfall := self.shortfall():
            yield f"This model never learned its training tasks: {shortfall}"

    @torch.inference_mode(False)  # or the weights that a caller loads in it would take no gradients
    def predictor(self, step: int | None = None, device: str = "cpu") -> ModelPredictor:
        """Load the final weights, or those of `step`, as a predictor on `device`."""
        self.folder.weights_path(step)  # so that their absence is the first thing to be named
        network = self.config.new_network(self.folder.blueprint_path)
        weights = self.folder.weights_for(network, step)
        # Assigned and not copied in: a T5 built from its config has its output layer tied to its
        # embeddings, whether or not the trained one had.
        try:
            network.load_state_dict(weights, assign=True)
        except RuntimeError as error:
            raise InputError(
                f"{self.folder.path}: its weights do not fit its model: {error}"
            ) from None
        return ModelPredictor(network.to(device))


def _environment(hardware: Hardware, precision: str, group: ProcessGroup) -> dict[str, Any]:
    return {
        "device": hardware.device,
        "processor": hardware.processor,
        "processes": group.size,
        "threads": hardware.threads,
        "precision": precision,
        "system": f"{platform.system()} {platform.machine()}",
        "python": platform.python_version(),
        "icl_lab": __version__,
        "torch": version("torch"),
        "numpy": version("numpy"),
    }
