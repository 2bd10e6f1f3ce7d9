"""One model's folder. docs/results.md lists its files."""

import hashlib
from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Literal

import pandas as pd
from torch import Tensor

from icl_lab.errors import DamagedError, InputError
from icl_lab.store import files
from icl_lab.store.folder import Folder


@dataclass(frozen=True)
class Status:
    state: Literal["waiting", "running", "done", "failed"] = "waiting"
    step: int = 0
    seconds: float = 0  # spent on the steps so far, validation included
    error: str = ""
    digest: str = ""  # of the final weights
    kept_step: int = 0  # the step that they are from


class RunFolder(Folder):
    kind = "run"

    @property
    def config_path(self) -> Path:
        return self.path / "config.yaml"

    @property
    def checkpoint_path(self) -> Path:
        return self.path / "checkpoint.safetensors"

    @property
    def blueprint_path(self) -> Path:
        return self.path / "blueprint"

    def recorded_status(self) -> Status:
        path = self.path / "status.json"
        try:
            return Status(**files.read_json(path)) if path.exists() else Status()
        except TypeError:
            raise DamagedError(
                f"{path}: this file is damaged (its keys are not a status)"
            ) from None

    def status(self) -> Status:
        """As recorded, except that a run whose process has died is waiting."""
        is_dead = self.recorded_status().state == "running" and not self.is_held()
        status = self.recorded_status()  # again, as it may have just finished
        return replace(status, state="waiting") if is_dead and status.state == "running" else status

    def write_status(self, status: Status) -> None:
        files.write_json(self.path / "status.json", asdict(status))

    def metrics(self) -> pd.DataFrame:
        path = self.path / "metrics.csv"
        return files.read_table(path) if path.exists() else pd.DataFrame({"step": []})

    def add_metrics(self, step: int, rows: pd.DataFrame) -> None:
        """Record `rows` at `step`, in place of any that a lost attempt left there or later."""
        earlier = self.metrics().query("step < @step")
        rows = rows.assign(step=step)[["step", *rows.columns]]
        files.write_table(
            self.path / "metrics.csv", pd.concat([earlier, rows]) if len(earlier) else rows
        )

    def write_snapshot(self, step: int, weights: Mapping[str, Tensor]) -> None:
        files.write_tensors(self.path / "snapshots" / f"{step}.safetensors", weights)

    def finish(self, weights: Mapping[str, Tensor], status: Status) -> None:
        path = self.path / "weights.safetensors"
        files.write_tensors(path, weights)
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").hexdigest()
        self.write_status(replace(status, digest=digest))
        self.checkpoint_path.unlink(missing_ok=True)

    def _kept(self) -> dict[int, Path]:
        snapshots = self.path.glob("snapshots/*.safetensors")
        kept = {int(path.stem): path for path in snapshots if path.stem.isdecimal()}
        if (status := self.status()).state == "done":
            kept[status.kept_step] = self.path / "weights.safetensors"
        return kept

    def kept_steps(self) -> list[int]:
        return sorted(self._kept())

    def weights(self, step: int | None = None) -> dict[str, Tensor]:
        """The final weights, or those kept at `step`."""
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
        return files.read_tensors(kept[step])
