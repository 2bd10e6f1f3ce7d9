"""The `model` section for a user's own model."""

from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from icl_lab.core.spaces import LabelSpace, Tokens
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.models.plugin.checks import check_model
from icl_lab.models.plugin.networks import PluginNetwork, PluginPointNetwork, PluginTokenNetwork
from icl_lab.models.settings import ModelSettings
from icl_lab.plugins.registry import MODEL, BuiltInName, find, is_stored, name_of_plugin


class PluginModel(ModelSettings):
    training = {"optimizer": BuiltInName("adam")}

    kind: Annotated[str, name_of_plugin(MODEL)]
    options: dict[str, Any] = Field({}, description="Keyword arguments for your model's class.")

    @model_validator(mode="after")
    def _spell_options(self) -> Self:
        if self.options and not is_stored():
            self.__dict__["options"] = find(MODEL, self.kind).as_arguments(self.options)
        return self

    @property
    def label(self) -> str:
        return ", ".join([self.kind, *(f"{key} {value}" for key, value in self.options.items())])

    def cost(self, data: Task, points: int, queries: int) -> float:
        """Guess the cost of a prompt. A dry run scales this by a timed step."""
        if isinstance(data.x_space, Tokens):
            return 4e5 * (points + data.prompt_length - data.context_points)
        return 4e5 * (points + 1) * queries

    def check_settings(self, data: Task) -> None:
        if not isinstance(data.y_space, LabelSpace):
            raise InputError(
                f"the model {self.kind} cannot write the answers of {data.kind}, which take "
                "several tokens. Make its layer a mixer of the built-in decoder instead"
            )

    def build(self, data: Task, blueprint: Path | None = None) -> PluginNetwork:
        network = PluginTokenNetwork if isinstance(data.x_space, Tokens) else PluginPointNetwork
        return network(find(MODEL, self.kind), data, self.options)

    def check(self, data: Task) -> None:
        networks = []
        for _ in range(2):
            with Stream(SHARED_SEED, "check").seeding_torch():
                networks.append(self.build(data))
        check_model(*networks)
