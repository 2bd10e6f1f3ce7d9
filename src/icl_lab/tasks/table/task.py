"""A table as a task: its suite, its references, and what a report says of it."""

import math
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from pathlib import PureWindowsPath
from typing import Any, Literal

import torch

from icl_lab.config.settings import raw_choice
from icl_lab.core.capabilities import AdaptsToRun, FromDataset
from icl_lab.core.metrics import ACCURACY, LOG_LOSS
from icl_lab.core.prompts import Points
from icl_lab.core.spaces import Classes, Reals
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.suites import ReferencePredictor, Suite, SuiteSpec
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.points.task import TEST_BATCH, test_batches
from icl_lab.references.classifiers import Baseline
from icl_lab.store.locating import SKLEARN
from icl_lab.tasks.table.data import TableData
from icl_lab.tasks.table.prompts import ERROR
from icl_lab.tasks.table.references import CrossValidatedRidge

SCALE_PROMPTS = 500  # of a run's own, which show the size of the numbers that it trained on
SCALE_TOLERANCE = 0.2  # between a run's scale and that of a model among its references
COLUMNS_SHOWN = 8


def _scales_of(task: Task) -> dict[str, float]:
    """Return the root mean square of a task's inputs and any real labels, by the table's keys. They
    are rounded, so that neither sampling nor another processor moves them."""
    prompts = task.sample(SCALE_PROMPTS, Stream(SHARED_SEED, "scale"))
    inputs = torch.cat([prompts.inputs[0], prompts.queries], 1)
    scales = {"input_scale": float(f"{inputs.square().mean().sqrt():.1g}")}
    if not isinstance(task.y_space, Classes):
        scales["label_scale"] = float(f"{prompts.training_targets.square().mean().sqrt():.2g}")
    return scales


class TableTask(TableData, AdaptsToRun, FromDataset):
    """The rows of a real table, as a test of a model that trained on another task."""

    kind: Literal["table"] = "table"

    @classmethod
    def keys_as_test(cls, given: Mapping[str, Any], trained_on: Task) -> dict[str, Any]:
        """Unless `given` says otherwise, prompts take the shape and scale of the run's own."""
        if isinstance(trained_on, TableTask):
            return dict(given)
        if not isinstance(trained_on.x_space, Reals):
            raise InputError(
                f"a table has real inputs, which a run on {trained_on.kind} cannot read"
            )
        labels, is_real = trained_on.y_space, raw_choice(given, "labels") == "real"
        if labels == Reals() and not is_real:
            raise InputError("this run answers with real numbers: give the table `labels: real`")
        shape = {"dim": trained_on.x_space.dim, "points": trained_on.context_points + 1}
        if isinstance(labels, Classes):
            shape["classes"] = labels.count
        return {**shape, **_scales_of(trained_on), **given}

    def check_scale(self, trained_on: Task) -> None:
        for key, own in _scales_of(trained_on).items():
            if not math.isclose(getattr(self, key), own, rel_tol=SCALE_TOLERANCE):
                raise InputError(
                    f"the table has the run's {key} of {getattr(self, key):g}, and this model "
                    f"trained on {own:g}. Make it a run of its own, with `trained:`"
                )

    def suites(self, spec: SuiteSpec) -> Iterator[Suite]:
        points = self.context_points if spec.points is None else spec.points

        def batches(kept: int | None = None) -> Iterator[Points]:
            for step, keep in test_batches(spec.contexts):
                stream = Stream(SHARED_SEED, f"{spec.name}/table", step)
                yield self.draw(TEST_BATCH, points, spec.queries, stream, kept).rows(keep)

        yield Suite(
            {"family": self.table_name},
            batches,
            (ERROR,) if self.labels == "real" else (ACCURACY, LOG_LOSS),
            key=self,
            check=partial(self.check_length, points),
            shortened=batches,
        )

    def references(self) -> Mapping[str, ReferencePredictor]:
        if isinstance(self.y_space, Classes):
            return {**super().references(), "boosting": Baseline("boosting", self.y_space.count)}
        return {**super().references(), "ridge": CrossValidatedRidge()}

    @property
    def usual_references(self) -> tuple[str, ...]:
        return "ridge" if self.labels == "real" else "logistic", "knn", "boosting", self.null

    @property
    def table_name(self) -> str:
        """The table's file name, without the folder. Both kinds of slash end a folder on every
        system."""
        return PureWindowsPath(self.path).name.removeprefix(SKLEARN)

    @property
    def source(self) -> str:
        return f"the table {self.table_name}"

    @property
    def cautions(self) -> Sequence[str]:
        return self.contents.cautions

    @property
    def description(self) -> str:
        return (
            f"Tested on {self.source}, of {self.contents.rows:,} rows. A context is "
            f"{self.context_points} of them, and its queries are others. {self._inputs_in_words()} "
            f"{self._labels_in_words()} An interval covers the draw of rows and columns from this "
            "table, and any seeds. It does not cover other rows from the same source: every "
            "context reuses these, so more contexts narrow it without adding data."
        )

    def _inputs_in_words(self) -> str:
        names = self.contents.columns
        inputs = ", ".join(names) if len(names) <= COLUMNS_SHOWN else f"its {len(names)} columns"
        if self.reduce == "pca":
            inputs = f"up to {self.dim} principal components of {inputs}"
        elif len(names) > self.dim:
            inputs = f"a random {self.dim} of {inputs}"
        padding = f", and padded with zeros to {self.dim}" if len(names) < self.dim else ""
        return f"The inputs are {inputs}, scaled by the context alone{padding}."

    def _labels_in_words(self) -> str:
        if self.labels == "real":
            return (
                f"The label is {self.label_column}, scaled likewise. The error is over its "
                "variance in the table, and zero answers the context's mean."
            )
        classes = (
            f"“{name}” ({rows / self.contents.rows:.1%} of the rows)"
            for name, rows in self.contents.classes.items()
        )
        return f"The label is {self.label_column}, with the classes {', '.join(classes)}."
