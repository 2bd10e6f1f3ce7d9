"""What a user's task of points and one of tokens share: a class, built with `options`."""

from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Annotated, Any, ClassVar, Self

from pydantic import Field, model_validator

from icl_lab.core.capabilities import HasLineage
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.plugins.loading import users_code
from icl_lab.plugins.plugin import Plugin
from icl_lab.plugins.registry import TASK, find, is_stored, name_of_plugin


class PluginTask(Task, HasLineage):
    """A task that a user's class defines. Some of its keys are read from an instance of that
    class."""

    # The keys that are read from the class and stored, so that a folder opens without the plug-in.
    keys_of_class: ClassVar[tuple[str, ...]]
    space_in_names: ClassVar[str]  # what a space becomes in the name of a reference

    kind: Annotated[str, name_of_plugin(TASK)]
    options: dict[str, Any] = Field({}, description="Keyword arguments for your task's class.")
    own_references: tuple[str, ...] = ()

    @abstractmethod
    def read_sizes(self, instance: Any) -> dict[str, Any]:
        """Return the `keys_of_class` but `own_references`, from an instance of the class."""

    @model_validator(mode="after")
    def _read_the_class(self) -> Self:
        if is_stored():
            return self
        self.__dict__["options"] = self.plugin.as_arguments(self.options)
        keys = self.read_sizes(self.instance()) | {"own_references": tuple(self.functions())}
        for key in self.model_fields_set & keys.keys():
            if getattr(self, key) != keys[key]:
                raise InputError(
                    f"{key} is set by the class {self.kind}, to {keys[key]}. "
                    "Hand it settings under `options`"
                )
        self.__dict__.update(keys)
        return self

    def keys_for_child(self, keys: dict[str, Any], given: Mapping[str, Any]) -> dict[str, Any]:
        """Leave out what is read from the class, since the child's options may change it."""
        return {key: value for key, value in keys.items() if key not in self.keys_of_class}

    @property
    def plugin(self) -> Plugin:
        return find(TASK, self.kind)

    def instance(self) -> Any:
        with users_code(self.plugin.function):
            return self.plugin.function(**self.options)

    def functions(self) -> dict[str, Callable[..., Any]]:
        """Return the references that the class gives, by name."""
        instance = self.instance()
        with users_code(self.plugin.function):
            functions = instance.references() if hasattr(instance, "references") else {}
        if not isinstance(functions, Mapping) or not all(map(callable, functions.values())):
            raise self.refusal("must give its references as a dict of functions")
        names = (str(name).casefold().replace(" ", self.space_in_names) for name in functions)
        return dict(zip(names, functions.values(), strict=True))

    def refusal(self, cause: str) -> InputError:
        """Return an error about what the class gave, with the file and line of its sampler."""
        cls = self.plugin.function
        sampler = getattr(cls, "sequence", None) or getattr(cls, "sample", cls)
        return replace(self.plugin, function=sampler).refusal(cause)
