"""A finished model among an analysis's references: `trained:NAME`, or a run's folder."""

from typing import Self

from icl_lab.config.settings import Settings
from icl_lab.errors import InputError
from icl_lab.models.predictor import ModelPredictor
from icl_lab.plugins.registry import OF_DATA, OF_MODEL
from icl_lab.runs.code_changes import edited_plugins, refuse_change, what_changed
from icl_lab.runs.parents import Parent, holds_weights
from icl_lab.runs.run import Run
from icl_lab.store.locating import locate


class SavedModel(Settings):
    """Where a model lies, and which one it is. A study stores this, so that its report needs none
    of that model's files."""

    incidental = frozenset({"location", "has_learned"})

    location: str  # a name that means the same from any working directory
    run_id: str
    weights: str  # their SHA-256
    has_learned: bool = True  # its own training tasks

    @classmethod
    def at(cls, location: str) -> Self:
        folder, _ = locate(location)
        if not folder.exists():
            raise InputError(f"{location} is not the folder of a run")
        run, source = Run.open(folder.path), Parent.named(location)
        check_usable(run)
        return cls(
            location=source.absolute_name,
            run_id=run.config.id,
            weights=source.digest(),
            has_learned=not run.shortfall(),
        )

    def run(self) -> Run:
        return Run.open(locate(self.location)[0].path)

    def predictor(self, device: str) -> ModelPredictor:
        if not holds_weights(self.location, self.weights):
            raise InputError(f"{self.location} no longer has the weights that the study began with")
        return self.run().predictor(locate(self.location)[1], device)


def check_usable(run: Run) -> None:
    """Refuse a run that is unfinished, or that today's code would not have trained as it was."""
    if (state := run.folder.status().state) != "done":
        raise InputError(f"this run is {state}: {run.folder.path}")
    for plugin in edited_plugins(run.config, (*OF_DATA, *OF_MODEL)):  # training is over
        raise InputError(f"the {plugin.role} {plugin.name} has changed since this run was trained")
    refuse_change(run, what_changed(run))
