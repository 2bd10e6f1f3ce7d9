"""A run file: everything that decides one model's weights."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any, Self

import torch
from pydantic import Field, model_validator

from icl_lab.config.files import read_yaml
from icl_lab.config.overrides import assign
from icl_lab.config.settings import Settings, digest
from icl_lab.data.functions import FunctionData
from icl_lab.data.prompts import Prompts
from icl_lab.data.streams import Stream
from icl_lab.errors import InputError, located
from icl_lab.models.decoder import Decoder
from icl_lab.models.settings import ModelSettings
from icl_lab.training.settings import TrainSettings

MAX_BATCH_NUMBERS = 10**8


class RunConfig(Settings):
    seed: int = Field(0, ge=0, lt=2**63, description="Decides the first weights and the batches.")
    data: FunctionData = FunctionData()
    model: ModelSettings = ModelSettings()
    train: TrainSettings = TrainSettings()

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        if self.train.batch_size * self.data.points * self.data.dim > MAX_BATCH_NUMBERS:
            raise InputError(
                f"train.batch_size × data.points × data.dim is over {MAX_BATCH_NUMBERS:,}"
            )
        return self

    @property
    def id(self) -> str:
        return digest(self.identity())

    @property
    def folder_name(self) -> str:
        return f"{self.data.label}-seed{self.seed}-{self.id}"

    @property
    def step_cost(self) -> float:
        """Roughly a step's floating-point operations: the backward pass is two forward ones."""
        return 3 * self.train.batch_size * self.model.cost(self.data.points - 1, 1)

    def batch_at(self, step: int) -> Prompts:
        return self.data.sample(self.train.batch_size, Stream(self.seed, "train", step))

    def new_network(self) -> Decoder:
        """The untrained network, on the CPU, so that it is the same for every device."""
        with torch.random.fork_rng(devices=[]):
            seed = int(Stream(self.seed, "weights").integers(2**32, 1))
            torch.default_generator.manual_seed(seed)
            return Decoder(self.model, self.data.dim, self.data.points)

    def ignored_keys(self) -> set[str]:
        """Keys that were changed from their defaults, and that the other keys make idle."""
        return {
            f"{name}.{key}"
            for name, section in self
            if isinstance(section, Settings)
            for key in section.unused()
            if getattr(section, key) != type(section).model_fields[key].default
        }


def refuse_ignored_keys(configs: Iterable[RunConfig]) -> None:
    """A key that no run uses is a mistake. One that some runs of a sweep use is not."""
    configs = list(configs)
    for path in sorted(set().union(*(config.ignored_keys() for config in configs))):
        name, key = path.split(".")
        sections = [getattr(config, name) for config in configs]
        if all(key in section.unused() for section in sections):
            purpose = type(sections[0]).model_fields[key].description
            raise InputError(f"{path} would have no effect with the other settings. {purpose}")


def read_run_file(path: Path, overrides: Mapping[str, Any] | None = None) -> RunConfig:
    content = read_yaml(path)
    with located(f"{path} with --set" if overrides else path):
        config = RunConfig.parse(assign(content, overrides or {}))
        refuse_ignored_keys([config])
    return config
