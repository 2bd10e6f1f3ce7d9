"""What every `model` section of a run file has. A task takes the models of its kind of prompt."""

from abc import abstractmethod
from pathlib import Path
from typing import Annotated, Any, ClassVar

from pydantic import Field

from icl_lab.config.settings import Neutral, Settings
from icl_lab.core.prompts import Points, Prompts
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.errors import InputError
from icl_lab.models.network import Network
from icl_lab.models.sites import SiteMap

MAX_PARAMETERS = 2_000_000_000

Loops = Annotated[
    int,
    Neutral(1),
    Field(
        ge=1,
        le=256,
        description="Passes through the blocks, with the same weights. The input is added again "
        "before each later pass. Analyses and sites count `layers` × `loops` layers.",
    ),
]


class ModelSettings(Settings):
    """The keys of one kind of model, which build its network. Each method's `data` is a task whose
    prompts are of `prompt_type`."""

    prompt_type: ClassVar[type[Prompts]] = Points
    is_default: ClassVar[bool] = False  # among the models of that kind of prompt
    training: ClassVar[dict[str, Any]] = {}  # this model's defaults for the `train` section
    is_pretrained: ClassVar[bool] = False  # so building it fetches weights
    is_causal: ClassVar[bool] = True

    kind: str

    @property
    @abstractmethod
    def label(self) -> str: ...

    @property
    def form(self) -> str:
        """What sets this model's validation loss apart from other models', such as its layout, or
        ""."""
        return ""

    @abstractmethod
    def cost(self, data: Any, points: int, queries: int) -> float:
        """Estimate the floating-point operations of one prompt's forward pass."""

    @abstractmethod
    def build(self, data: Any, blueprint: Path | None = None) -> Network:
        """Make the untrained network or, from a run's `blueprint`, one to load weights into."""

    def check_settings(self, data: Any) -> None:
        """Refuse keys that do not fit the task's. This runs whenever a run file is read."""

    def check(self, data: Any) -> None:
        """Refuse, before training, what only building the model or loading its files can show."""

    def check_test(self, data: Any, tested: Any) -> None:
        """Refuse another task, `tested`, that has the inputs and labels of `data` and yet does not
        fit a model that was built for `data`."""

    def pretrained_checksums(self) -> dict[str, str]:
        """Return the SHA-256 of each local file that the initial weights come from."""
        return {}

    def trained_context(self, points: int) -> int:
        """Return the longest context that the model trains on, if a training prompt's has
        `points`."""
        return points

    def longest_context(self, data: Any) -> int | None:
        """Return the most points that the model has room for, if it has a limit."""
        return None

    def state_size(self, data: Any) -> int | None:
        """Return how many numbers the model keeps of a training context, if that is known."""
        return None

    def site_map(self, data: Any) -> SiteMap:
        with Stream(SHARED_SEED, "sites").seeding_torch():
            return self.build(data).site_map

    def state_layers(self, data: Any) -> dict[str, tuple[int, ...]]:
        """Return the states that a probe can read, each with its layers."""
        return dict.fromkeys(["eos", "mean"], tuple(self.site_map(data).residuals))


def loops_label(loops: int) -> str:
    return f", {loops} loops" if loops > 1 else ""


def check_shape(width: int, heads: int, layers: int) -> None:
    if width % heads:
        raise InputError(f"width {width} is not a multiple of heads {heads}")
    if 12 * layers * width**2 > MAX_PARAMETERS:
        raise InputError(f"this width and depth make over {MAX_PARAMETERS:,} parameters")
