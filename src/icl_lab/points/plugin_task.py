"""A user's own kind of task: a class that draws a function's parameters, and labelled points."""

from collections.abc import Mapping
from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from torch import Tensor

from icl_lab.core.answers import Answers
from icl_lab.core.arrays import as_float64
from icl_lab.core.spaces import Classes, Reals, Space
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.suites import CEILING, ReferencePredictor
from icl_lab.plugins.loading import users_code
from icl_lab.plugins.plugin import Plugin
from icl_lab.plugins.registry import PREDICTOR
from icl_lab.points.drawn_task import DrawnTask
from icl_lab.points.plugin_class import PluginTask
from icl_lab.points.task import MAX_CLASSES, NOT_REPEATABLE
from icl_lab.references.external import PluginPredictor


class PluginPointTask(PluginTask, DrawnTask):
    """A task of labelled points that a user's class draws."""

    keys_of_class = ("dim", "classes", "own_references")
    space_in_names = ""

    classes: int | None = None

    def read_sizes(self, instance: Any) -> dict[str, Any]:
        classes = getattr(instance, "classes", None)
        if isinstance(classes, np.integer):
            classes = int(classes)
        if classes is not None and not (isinstance(classes, int) and 2 <= classes <= MAX_CLASSES):
            raise self.refusal(f"has classes {classes!r}: give 2 to {MAX_CLASSES:,}, or None")
        stream = Stream(SHARED_SEED, "shape")
        x = self._points(instance, self._parameters(instance, stream), stream, 2)[0]
        return {"dim": x.shape[1], "classes": classes}

    def check(self) -> None:
        first, again = (vars(self.sample(8, Stream(SHARED_SEED, "check"))) for _ in range(2))
        if not all(part is None or torch.equal(part, again[key]) for key, part in first.items()):
            raise self.refusal(NOT_REPEATABLE)
        super().check()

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
        """Draw one function's points. Return x, the labels as shown, and the clean labels."""
        with users_code(self.plugin.function):
            sampled = instance.sample(stream.generator, parameters, count)
            parts = [as_float64(part).float() for part in sampled]
        shapes = [list(part.shape) for part in parts]
        has_x = bool(shapes) and len(shapes[0]) == 2 and shapes[0][0] == count
        if not has_x or shapes[1:] not in ([[count]], [[count], [count]]):
            raise self.refusal(
                f"gives shapes {shapes} for {count} points: sample must give x [{count}, dim] "
                f"and y [{count}], and may add the clean y"
            )
        return [parts[0], parts[1], parts[-1]]

    def draw(
        self, count: int, points: int, of_functions: Stream, of_points: Stream
    ) -> tuple[Tensor, Tensor, Tensor, Tensor]:
        instance = self.instance()
        instances = [copy(instance) for _ in range(count)]  # one may keep its parameters on itself
        functions = [self._parameters(item, of_functions) for item in instances]
        rows = [
            self._points(*pair, of_points, points)
            for pair in zip(instances, functions, strict=True)
        ]
        with users_code(self.plugin.function):
            x, shown, clean = map(torch.stack, zip(*rows, strict=True))
            parameters = torch.stack([as_float64(item).float().flatten() for item in functions])
        if not all(part.isfinite().all() for part in (x, shown, clean, parameters)):
            raise self.refusal("gives NaN or infinity")
        labels = torch.cat([shown, clean])
        if self.classes and len(invalid := labels[Classes(self.classes).is_invalid(labels)]):
            raise self.refusal(f"gives the label {invalid[0]:g}, and has {self.classes} classes")
        return x, shown, clean, parameters

    def ceiling(self) -> ReferencePredictor | None:
        return _PluginPointReference(self, CEILING) if CEILING in self.own_references else None

    def references(self) -> Mapping[str, ReferencePredictor]:
        of_class = {
            name: _PluginPointReference(self, name)
            for name in self.own_references
            if name != CEILING
        }
        return {**super().references(), **of_class}


@dataclass(frozen=True)
class _PluginPointReference(ReferencePredictor):
    task: PluginPointTask
    name: str

    @property
    def is_costly(self) -> bool:
        return True  # the cost of a user's code is unknown

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        plugin = Plugin(PREDICTOR, self.name, self.task.functions()[self.name])
        return PluginPredictor(plugin, self.task.y_space).predict(x, y, queries)
