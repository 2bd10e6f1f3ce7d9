"""`model: none`, for a study that tests references or language models and trains nothing."""

from pathlib import Path
from typing import Any, Literal

from icl_lab.errors import InputError
from icl_lab.models.network import Network
from icl_lab.models.settings import ModelSettings

NONE = "none"
# Of one point. A reference that gives no cost of its own is costed as a small model.
NOMINAL_COST = 4e5


class NoModel(ModelSettings):
    kind: Literal["none"] = "none"

    @property
    def label(self) -> str:
        return NONE

    def cost(self, data: Any, points: int, queries: int) -> float:
        return NOMINAL_COST * (points + queries)

    def build(self, data: Any, blueprint: Path | None = None) -> Network:
        raise InputError("this needs a model, and `model: none` has only references")
