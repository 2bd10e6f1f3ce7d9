"""The `model` section for a user's own model."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.task import Task
from icl_lab.models.points.own_checks import check_model
from icl_lab.models.points.own_network import OwnNetwork
from icl_lab.models.settings import ModelSettings
from icl_lab.plugins.registry import MODEL, find, is_stored, name_of_plugin


class OwnModel(ModelSettings):
    training = {"optimizer": "adam"}

    kind: Annotated[str, name_of_plugin(MODEL)]
    options: dict[str, Any] = Field({}, description="Keyword arguments for its class.")

    @model_validator(mode="after")
    def _spell_options(self) -> Self:
        if self.options and not is_stored():
            self.__dict__["options"] = find(MODEL, self.kind).spelled(self.options)
        return self

    @property
    def label(self) -> str:
        return ", ".join([self.kind, *(f"{key} {value}" for key, value in self.options.items())])

    def cost(self, data: Task, points: int, queries: int) -> float:
        return 4e5 * (points + 1) * queries  # a guess, which a dry run scales by a timed step

    def build(self, data: Task, blueprint: Path | None = None) -> OwnNetwork:
        return OwnNetwork(find(MODEL, self.kind), data, self.options)

    def check(self, data: Task) -> None:
        networks = []
        for _ in range(2):
            with Stream(SHARED_SEED, "check").seeding_torch():
                networks.append(self.build(data))
        check_model(*networks)
