"""Parsing a `model` section. Which kinds it may name follows from the task's kind of prompt."""

from functools import cache
from typing import Any

from icl_lab.config.settings import raw_choice
from icl_lab.core.prompts import Prompts
from icl_lab.core.task import Task
from icl_lab.models.no_model import NONE, NoModel
from icl_lab.models.plugin.settings import PluginModel
from icl_lab.models.settings import ModelSettings
from icl_lab.plugins.discovery import classes_in
from icl_lab.plugins.record import class_of_kind
from icl_lab.plugins.registry import MODEL, Registry


@cache
def models_for(prompt_type: type[Prompts]) -> list[type[ModelSettings]]:
    """Return the built-in models that take this kind of prompt, with the default first. A kind that
    has no models of its own gets those of its base class."""
    models = classes_in(ModelSettings, "models.points.*", "models.tokens", "tasks.*.models.*")
    for kind in prompt_type.__mro__:
        if fitting := [model for model in models if model.prompt_type is kind]:
            return sorted(fitting, key=lambda model: not model.is_default)
    raise TypeError(f"no model has the prompt_type {prompt_type.__name__}")


def parse_model(section: Any, task: Task) -> ModelSettings:
    if isinstance(section, ModelSettings):
        return section
    if isinstance(section, str) and section.casefold() == NONE:
        return NoModel()
    built_ins = models_for(task.prompt_type)
    if raw_choice(section, "kind") is None:
        return built_ins[0].model_validate(section)
    models = Registry[ModelSettings](MODEL, lambda: (*built_ins, NoModel), PluginModel)
    model, section = class_of_kind(models, section)
    return model.model_validate(section)
