"""One model's folder. docs/results.md lists its files."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch
from torch import Tensor, nn

from icl_lab.config.files import read_yaml
from icl_lab.errors import DamagedError, InputError
from icl_lab.store import files
from icl_lab.store.migrations.settings import upgraded_config
from icl_lab.store.migrations.tables import upgraded_curves
from icl_lab.store.migrations.tensors import upgraded_checkpoint, upgraded_weights, with_owner
from icl_lab.store.status import FolderWithStatus, Status

WEIGHTS, METRICS = "weights.safetensors", "metrics.csv"


class RunFolder(FolderWithStatus):
    """The folder of one run: its config, status, validation curves and weights."""

    @property
    def config_path(self) -> Path:
        return self.path / "config.yaml"

    @property
    def checkpoint_path(self) -> Path:
        return self.path / "checkpoint.safetensors"

    @property
    def blueprint_path(self) -> Path:
        """The folder with what it takes to rebuild a pretrained model: its config and tokenizer."""
        return self.path / "blueprint"

    @property
    def fingerprint_path(self) -> Path:
        return self.path / "fingerprint.safetensors"

    def read_config(self) -> Any:
        """Return the content of config.yaml."""
        self.read_marker()
        return upgraded_config(read_yaml(self.config_path))

    def check_files(self) -> None:
        """Refuse a finished run whose files have changed. Those that are absent are missed only
        when they are needed, so that a study can be shared without its weights."""
        for name in self._checksums():
            if (self.path / name).exists():
                self._checked(self.path / name)

    def _checksums(self) -> dict[str, str]:
        status = self.recorded_status()
        return {WEIGHTS: status.digest, **status.checksums} if status.state == "done" else {}

    def _checked(self, path: Path) -> Path:
        expected = self._checksums().get(path.relative_to(self.path).as_posix())
        if expected and files.sha256(path) != expected:
            raise DamagedError(
                f"{path}: this file is damaged (it is not the one that its run wrote). Restore it, "
                f"or delete {self.path} to train the run again"
            )
        return path

    def metrics(self) -> pd.DataFrame:
        """Read the validation curves, a row for each point."""
        if not (path := self.path / METRICS).exists():
            return pd.DataFrame({"step": []})
        return upgraded_curves(files.read_table(self._checked(path)))

    def add_metrics(self, step: int, rows: pd.DataFrame) -> None:
        """Record `rows` at `step`, in place of any that a lost attempt left there or later."""
        earlier = self.metrics().query("step < @step")
        rows = rows.assign(step=step)[["step", *rows.columns]]
        files.write_table(self.path / METRICS, pd.concat([earlier, rows]) if len(earlier) else rows)

    def write_checkpoint(self, state: Mapping[str, Tensor]) -> None:
        files.write_tensors(self.checkpoint_path, {**state, "run": torch.tensor(self._number())})

    def checkpoint(
        self, network: nn.Module, optimized: Mapping[str, Collection[str]]
    ) -> dict[str, Tensor]:
        """Load the checkpoint for `network`, of which each optimiser updates the weights named in
        `optimized`. Raise DamagedError if it belongs to another run."""
        state = files.read_tensors(self.checkpoint_path)
        if int(with_owner(state, self._number())["run"]) != self._number():
            raise DamagedError(f"{self.checkpoint_path}: this file is another run's")
        return upgraded_checkpoint(state, network, optimized, self.read_config())

    def _number(self) -> int:
        """Return the run's id as a number, which a checkpoint can hold in a tensor."""
        return int(self.read_marker()["id"], 16)

    def write_snapshot(self, step: int, weights: Mapping[str, Tensor]) -> None:
        files.write_tensors(self.path / "snapshots" / f"{step}.safetensors", weights)

    def finish(self, weights: Mapping[str, Tensor], status: Status) -> None:
        """Write the final weights and a status with their checksums, and delete the checkpoint."""
        for path in self._snapshots() if status.goal_step else ():
            if int(path.stem) > status.step:  # of a lost attempt, which met its goal later
                files.with_retries(path.unlink)
        files.write_tensors(self.path / WEIGHTS, weights)
        digest, checksums = files.sha256(self.path / WEIGHTS), self.compute_checksums()
        self.write_status(replace(status, digest=digest, checksums=checksums))
        files.with_retries(lambda: self.checkpoint_path.unlink(missing_ok=True))

    def compute_checksums(self) -> dict[str, str]:
        """Return the SHA-256 of the validation curves and of each snapshot, by path."""
        paths = [self.path / METRICS, *self._snapshots()]
        return {path.relative_to(self.path).as_posix(): files.sha256(path) for path in paths}

    def _snapshots(self) -> list[Path]:
        paths = self.path.glob("snapshots/*.safetensors")
        return sorted(path for path in paths if path.stem.isdecimal())

    def _kept(self) -> dict[int, Path]:
        """Return the file of weights for each kept step. For a finished run these are the recorded
        snapshots, so that the loss of one is noticed."""
        status = self.status()
        paths = [self.path / name for name in status.checksums] or self._snapshots()
        kept = {int(path.stem): path for path in paths if path.stem.isdecimal()}
        if status.state == "done":
            kept[status.kept_step] = self.path / WEIGHTS
        return kept

    def kept_steps(self) -> list[int]:
        return sorted(self._kept())

    def has_weights(self, step: int | None = None) -> bool:
        """Return whether the final weights are there, or those of `step`. A published copy has
        few."""
        path = self.path / WEIGHTS if step is None else self._kept().get(step)
        return path is not None and path.exists()

    def weights(self, step: int | None = None) -> dict[str, Tensor]:
        """Read the final weights, or those kept at `step`."""
        return files.read_tensors(self.weights_path(step))

    def weights_for(self, network: nn.Module, step: int | None = None) -> dict[str, Tensor]:
        """Read the final weights, or those kept at `step`, as a state dict for `network`."""
        return upgraded_weights(self.weights(step), network)

    def weights_path(self, step: int | None = None) -> Path:
        """Return the file of the final weights, or of those at `step`, after verifying its
        checksum."""
        status, kept = self.status(), self._kept()
        if status.state == "done" and step is None:
            step = status.kept_step
        steps = ", ".join(map(str, sorted(kept))) or "none"
        if step is None:
            raise InputError(
                f"{self.path} has no final weights: the run is {status.state}. "
                f"Steps kept, for FOLDER@STEP: {steps}"
            )
        if step not in kept:
            raise InputError(f"{self.path} has no snapshot at step {step}. Steps kept: {steps}")
        return self._checked(kept[step])
