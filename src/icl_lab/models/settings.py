"""What every `model` section of a run file has. Each kind of data has its own kinds of model."""

from abc import abstractmethod
from pathlib import Path
from typing import Any, ClassVar

from icl_lab.config.settings import Settings
from icl_lab.data.tasks import TaskSet
from icl_lab.errors import InputError
from icl_lab.models.network import Network

MAX_PARAMETERS = 2_000_000_000


class ModelSettings(Settings):
    # Its own defaults for the `train` section.
    training: ClassVar[dict[str, Any]] = {}

    has_patterns: ClassVar[bool] = False  # sites that hold attention weights of a fixed shape

    kind: str

    @property
    @abstractmethod
    def label(self) -> str: ...

    @abstractmethod
    def cost(self, data: Any, points: int, queries: int) -> float:
        """Roughly the floating-point operations of one prompt's forward pass."""

    @abstractmethod
    def build(self, data: Any, blueprint: Path | None = None) -> Network:
        """The network before training or, from a run's `blueprint`, one to load weights into."""

    def check(self, data: Any, tasks: TaskSet) -> None:
        """Refuse arithmetic tasks whose prompts this model cannot read or answer whole."""

    def trained_context(self, points: int) -> int:
        """The longest context that it trains on, where a training prompt's has `points`."""
        return points

    def longest_context(self, data: Any) -> int | None:
        """The most points that it has positions for, if it has any."""
        return None

    def readable_layers(self) -> int:
        """How many blocks a probe can read."""
        return 0

    def decoder_depth(self) -> int:
        """How many blocks read an encoder, and can be probed and patched."""
        return 0


def check_shape(width: int, heads: int, layers: int) -> None:
    if width % heads:
        raise InputError(f"width {width} is not a multiple of heads {heads}")
    if 12 * layers * width**2 > MAX_PARAMETERS:
        raise InputError(f"this width and depth make over {MAX_PARAMETERS:,} parameters")
