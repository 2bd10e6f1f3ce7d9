"""How far a run or a study has come. This loads neither torch nor pandas, so it answers at once."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Literal, NamedTuple, Self

from icl_lab.config.settings import digest
from icl_lab.errors import DamagedError, InputError, WorkError
from icl_lab.store import files
from icl_lab.store.folder import Folder

INDEX = ".index.json"


@dataclass(frozen=True)
class Status:
    """How far a run has come: the content of its status.json."""

    state: Literal["waiting", "running", "done", "failed"] = "waiting"
    step: int = 0
    seconds: float = 0  # spent on the steps so far, validation included
    error: str = ""
    digest: str = ""  # of the final weights
    kept_step: int = 0  # the step that they are from
    goal_step: int | None = None  # the step at which it met `train.stop_at`, if it did
    # The SHA-256 of a finished run's curves and snapshots, by path.
    checksums: dict[str, str] = field(default_factory=dict)
    loss: float | None = None  # while it runs: the mean training loss of its latest steps


class FolderWithStatus(Folder):
    """A run's folder, as far as its status.json goes. `RunFolder` has the rest."""

    kind = "run"

    def recorded_status(self) -> Status:
        """Read status.json, which still says "running" if the run's process has died."""
        path = self.path / "status.json"
        try:
            return Status(**files.read_json(path)) if path.exists() else Status()
        except TypeError:
            raise DamagedError(
                f"{path}: this file is damaged (its keys are not a status)"
            ) from None

    def status(self) -> Status:
        """Return the recorded status, except that a run whose process has died is "waiting"."""
        is_dead = self.recorded_status().state == "running" and not self.is_locked()
        status = self.recorded_status()  # again, as it may have just finished
        return replace(status, state="waiting") if is_dead and status.state == "running" else status

    def write_status(self, status: Status) -> None:
        try:
            files.write_json(self.path / "status.json", asdict(status))
        except WorkError as error:
            # On Windows a reader may hold the file. A report of progress is not worth the run.
            if status.state != "running" or not isinstance(error.__cause__, PermissionError):
                raise


class IndexedRun(NamedTuple):
    name: str
    seed: int
    steps: int
    has_goal: bool
    folder: str


def score_file_name(prefix: str, test_key: str, subject_key: Any) -> str:
    return f"{prefix}-{digest([test_key, subject_key])}.csv"


class IndexedScores(NamedTuple):
    """A model's table of scores. Its name hashes the model's weights, which may not exist yet."""

    path: str  # as things stood
    run_folder: str
    prefix: str
    test_key: str
    model_key: list[Any]  # which starts with the digest of the weights

    def path_in(self, study: Path) -> Path:
        """Return where the table lies, for the weights that its run has now."""
        weights = FolderWithStatus(study / self.run_folder).recorded_status().digest
        if weights == self.model_key[0]:
            return study / self.path
        name = score_file_name(self.prefix, self.test_key, [weights, *self.model_key[1:]])
        return (study / self.path).with_name(name)


class StudyIndex(NamedTuple):
    """The work that a study's plan calls for, with paths from the study's folder. Working that out
    from the plan takes every task's code, so it is stored beside the plan."""

    runs: list[IndexedRun]
    model_scores: list[IndexedScores]
    reference_scores: list[str]

    def write(self, study: Path) -> None:
        files.write_json(study / INDEX, {"plan": _plan_checksum(study), **self._asdict()})

    @classmethod
    def read(cls, study: Path) -> Self | None:
        """Return the index of the plan that the folder holds, if there is one."""
        try:
            stored = files.read_json(study / INDEX)
            if stored["plan"] != _plan_checksum(study):
                return None
            runs = [IndexedRun(*run) for run in stored["runs"]]
            of_models = [IndexedScores(*scores) for scores in stored["model_scores"]]
            return cls(runs, of_models, stored["reference_scores"])
        except (InputError, OSError, KeyError, TypeError):  # the plan can give it again
            return None


def _plan_checksum(study: Path) -> str:
    return files.sha256(study / "study.json")
