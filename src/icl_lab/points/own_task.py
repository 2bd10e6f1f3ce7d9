"""A user's own kind of task: a class that draws a function's parameters, and labelled points."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import Annotated, Any, Self

import numpy as np
import torch
from pydantic import Field, model_validator
from torch import Tensor

from icl_lab.core.arrays import as_float64
from icl_lab.core.prompts import Answers
from icl_lab.core.spaces import Classes, Reals, Space
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.suites import CEILING, ReferencePredictor
from icl_lab.errors import InputError
from icl_lab.plugins.loading import users_code
from icl_lab.plugins.plugin import Plugin
from icl_lab.plugins.registry import PREDICTOR, TASK, find, is_stored, name_of_plugin
from icl_lab.points.drawn_task import DrawnTask
from icl_lab.points.task import MAX_CLASSES, NOT_REPEATABLE
from icl_lab.references.external import OwnPredictor


class OwnTask(DrawnTask):
    kind: Annotated[str, name_of_plugin(TASK)]
    options: dict[str, Any] = Field({}, description="Keyword arguments for its class.")
    # Read from the class and stored, as `dim` is, so that a folder opens without the plug-in.
    classes: int | None = None
    own_references: tuple[str, ...] = ()

    @model_validator(mode="after")
    def _read_the_class(self) -> Self:
        if is_stored():
            return self
        self.__dict__["options"] = self.plugin.spelled(self.options)
        instance = self.instance()
        classes = getattr(instance, "classes", None)
        if isinstance(classes, np.integer):
            classes = int(classes)
        if classes is not None and not (isinstance(classes, int) and 2 <= classes <= MAX_CLASSES):
            raise self._refusal(f"has classes {classes!r}: give 2 to {MAX_CLASSES:,}, or None")
        stream = Stream(SHARED_SEED, "shape")
        x = self._points(instance, self._parameters(instance, stream), stream, 2)[0]
        found = {"dim": x.shape[1], "classes": classes, "own_references": tuple(self.functions())}
        for key in self.model_fields_set & found.keys():
            if getattr(self, key) != found[key]:
                raise InputError(
                    f"{key} is set by the class {self.kind}, to {found[key]}. "
                    "Hand it settings under `options`"
                )
        self.__dict__.update(found)
        return self

    def keys_for_child(self, given: Mapping[str, Any]) -> dict[str, Any]:
        """What is read from the class is read again, since the child's options may change it."""
        return self.model_dump(mode="json", exclude={"dim", "classes", "own_references"})

    @property
    def plugin(self) -> Plugin:
        return find(TASK, self.kind)

    def _refusal(self, cause: str) -> InputError:
        """With the file and line of its `sample`."""
        sample = getattr(self.plugin.function, "sample", self.plugin.function)
        return replace(self.plugin, function=sample).refusal(cause)

    def instance(self) -> Any:
        with users_code(self.plugin.function):
            return self.plugin.function(**self.options)

    def functions(self) -> dict[str, Any]:
        """Its own references, by name."""
        instance = self.instance()
        with users_code(self.plugin.function):
            found = instance.references() if hasattr(instance, "references") else {}
        if not isinstance(found, Mapping) or not all(map(callable, found.values())):
            raise self._refusal("must give its references as a dict of functions")
        return {str(name).casefold().replace(" ", ""): one for name, one in found.items()}

    def check_code(self, families: tuple[str, ...] = ()) -> None:
        first, again = (vars(self.sample(8, Stream(SHARED_SEED, "check"))) for _ in range(2))
        if not all(part is None or torch.equal(part, again[key]) for key, part in first.items()):
            raise self._refusal(NOT_REPEATABLE)

    @property
    def has_ordered_points(self) -> bool:
        is_independent = getattr(self.instance(), "independent", None)
        return super().has_ordered_points if is_independent is None else not is_independent

    @property
    def y_space(self) -> Space:
        return Classes(self.classes) if self.classes else Reals()

    def _parameters(self, instance: Any, stream: Stream) -> Any:
        with users_code(self.plugin.function):
            return instance.parameters(stream.generator)

    def _points(self, instance: Any, parameters: Any, stream: Stream, count: int) -> list[Tensor]:
        """One function's x, its labels as shown, and its clean labels."""
        with users_code(self.plugin.function):
            given = instance.sample(stream.generator, parameters, count)
            parts = [as_float64(part).float() for part in given]
        shapes = [list(part.shape) for part in parts]
        has_x = bool(shapes) and len(shapes[0]) == 2 and shapes[0][0] == count
        if not has_x or shapes[1:] not in ([[count]], [[count], [count]]):
            raise self._refusal(
                f"gives shapes {shapes} for {count} points: sample must give x [{count}, dim] "
                f"and y [{count}], and may add the clean y"
            )
        return [parts[0], parts[1], parts[-1]]

    def draw(
        self, count: int, points: int, of_functions: Stream, of_points: Stream
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        instance = self.instance()
        instances = [copy(instance) for _ in range(count)]  # one may keep its parameters on itself
        functions = [self._parameters(one, of_functions) for one in instances]
        rows = [
            self._points(*pair, of_points, points)
            for pair in zip(instances, functions, strict=True)
        ]
        with users_code(self.plugin.function):
            x, shown, clean = map(torch.stack, zip(*rows, strict=True))
            parameters = torch.stack([as_float64(one).float().flatten() for one in functions])
        if not all(part.isfinite().all() for part in (x, shown, clean, parameters)):
            raise self._refusal("gives NaN or infinity")
        labels = torch.cat([shown, clean])
        if self.classes and len(strays := labels[Classes(self.classes).strays(labels)]):
            raise self._refusal(f"gives the label {strays[0]:g}, and has {self.classes} classes")
        return x, shown, clean, parameters

    def ceiling(self) -> ReferencePredictor | None:
        return _OwnReference(self, CEILING) if CEILING in self.own_references else None

    def references(self) -> Mapping[str, ReferencePredictor]:
        own = {name: _OwnReference(self, name) for name in self.own_references if name != CEILING}
        return {**super().references(), **own}


@dataclass(frozen=True)
class _OwnReference(ReferencePredictor):
    task: OwnTask
    name: str

    @property
    def is_costly(self) -> bool:
        return True  # for all that the lab knows

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        plugin = Plugin(PREDICTOR, self.name, self.task.functions()[self.name])
        return OwnPredictor(plugin, self.task.y_space).predict(x, y, queries)
