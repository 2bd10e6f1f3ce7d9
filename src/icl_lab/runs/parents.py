"""`train.start_from`: the run whose weights another one starts with."""

from collections.abc import Mapping
from dataclasses import dataclass

from torch import Tensor, nn

from icl_lab.errors import InputError
from icl_lab.store import files
from icl_lab.store.locating import is_shipped, locate
from icl_lab.store.run_folder import RunFolder

START_FROM = "start_from"


@dataclass(frozen=True)
class Parent:
    """The stored weights that a run starts from: a finished run's, or those of one snapshot."""

    name: str
    folder: RunFolder
    step: int | None

    @classmethod
    def named(cls, name: str) -> "Parent":
        folder, step = locate(name)
        folder.read_marker()
        return cls(name, folder, step)

    @property
    def absolute_name(self) -> str:
        """A name for the parent that means the same from any working directory."""
        if is_shipped(self.name):
            return self.name
        return str(self.folder.path.resolve()) + ("" if self.step is None else f"@{self.step}")

    @property
    def trained_steps(self) -> int:
        return self.folder.recorded_status().kept_step if self.step is None else self.step

    def digest(self) -> str:
        """Return the SHA-256 of the parent's weights. They, and not their path, are part of the
        child's id."""
        return files.sha256(self.folder.weights_path(self.step))

    def load_into(self, network: nn.Module, expected_digest: str) -> None:
        """Load the parent's weights into `network`. Raise InputError if they have changed or do not
        fit."""
        if self.digest() != expected_digest:
            raise InputError(f"{self.name} no longer holds the weights that this run starts from")
        weights = self.folder.weights_for(network, self.step)
        _check_shapes(weights, network.state_dict(), self.name)
        network.load_state_dict(weights)


def holds_weights(name: str, digest: str) -> bool:
    """Return whether `name` leads to the weights with this SHA-256."""
    try:
        return Parent.named(name).digest() == digest
    except InputError:
        return False


def _check_shapes(theirs: Mapping[str, Tensor], ours: Mapping[str, Tensor], name: str) -> None:
    for key in {**theirs, **ours}:
        there, here = (
            list(state[key].shape) if key in state else "absent" for state in (theirs, ours)
        )
        if there != here:
            raise InputError(
                f"train.start_from: the weights of {name} do not fit this run's data: "
                f"{key} is {there} there and {here} here"
            )
