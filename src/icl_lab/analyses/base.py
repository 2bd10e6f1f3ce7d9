"""The interface of every analysis, built in or a user's."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar, Literal, Self

import pandas as pd
from pydantic import Field, NonNegativeInt, field_serializer, field_validator, model_validator
from pydantic_core import to_jsonable_python

from icl_lab.analyses.charts import Chart, Experiment
from icl_lab.analyses.needs import Needs
from icl_lab.analyses.references import ReferenceChoice, reference_spelling
from icl_lab.analyses.rows import ResultRow
from icl_lab.config.overrides import assign, canonical_path
from icl_lab.core.prompts import Predictor
from icl_lab.core.suites import Suite
from icl_lab.errors import InputError
from icl_lab.models.template import Template
from icl_lab.plugins.record import UsesPlugins
from icl_lab.plugins.registry import PREDICTOR
from icl_lab.references.external import external_code, external_name
from icl_lab.runs.config import RunConfig
from icl_lab.runs.saved_model import SavedModel

Steps = Literal["all"] | tuple[NonNegativeInt, ...]


class Analysis(UsesPlugins):
    """A test that predictors take. Its fields are its keys in a study file.

    A study asks for its `suites`, has it `score` each model and each reference on each suite, and
    stores those scores. A report has it `summarise` them, and draws its `charts`.
    `capabilities.py` has what only a few analyses do besides.
    """

    # These choose who takes the test, or only label it. They decide no one predictor's scores.
    # What `data` decides is in the keys of the suites.
    incidental = frozenset(
        {"runs", "title", "about", "references", "snapshots", "templates", "models", "data"}
    )

    # Raise it with any change to `score`, so that stored scores are computed again. A change that
    # moves only some of them goes into `store/migrations/mends.py` instead.
    version: ClassVar[int] = 1
    needs: ClassVar[Needs] = Needs()
    reference_choice: ClassVar[ReferenceChoice] = ReferenceChoice()
    # The columns that tell apart one predictor's results for one metric.
    conditions: ClassVar[tuple[str, ...]] = ()
    curves_by: ClassVar[tuple[str, ...]] = ()  # those that get a curve each, across snapshots

    kind: str
    runs: tuple[str, ...] = Field(
        ("*",), min_length=1, description="The runs to test, by name. `*` stands for any text."
    )
    title: str = Field("", description="The analysis's heading in the report.")
    about: str = Field("", description="A paragraph under that heading.")
    contexts: int = Field(1000, ge=2, le=10**6, description="The number of test contexts.")
    data: dict[str, Any] = Field(
        {},
        description="Keys that replace those of each run's `data` in this test or, with another "
        "`kind`, a whole task.",
    )
    references: tuple[str, ...] | None = Field(
        None,
        description="The other predictors that take the same test. `null` is the usual ones for "
        "each run's task.",
    )
    snapshots: Steps = Field(
        (), description="Test the weights kept at these steps, or `all`, and not the final ones."
    )
    # By reference. They are read from their files and stored, so that a folder needs no other file.
    templates: dict[str, Template] = {}
    models: dict[str, SavedModel] = {}

    @abstractmethod
    def suites(self, task: Any) -> Iterator[Suite]:
        """Yield the test prompts for `task`, which is a `needs.task`. Draw nothing yet."""

    def score(self, predictor: Predictor, suite: Suite, task: Any) -> pd.DataFrame:
        """Test `predictor` on one suite, and return a row for each context, numbered in the column
        `context`. The suite's conditions are added as columns. This is the costly part, and is
        stored under the suite's `key`, which must hold all that it reads of `task`."""
        return suite.score(predictor)

    @abstractmethod
    def summarise(self, scores: pd.DataFrame, task: Any) -> Iterator[ResultRow]:
        """Turn one predictor's scores, on all the suites, into rows of results.csv."""

    @abstractmethod
    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        """Describe the figures that show the results of all the predictors."""

    def metric_names(self, task: Any) -> list[str] | None:
        """Return the metrics of the results, so that a study's tables are checked before any work.
        None means that they are not known yet, and an empty list that the analysis gives pictures
        alone."""
        return None

    def check(self, config: RunConfig) -> None:
        """Refuse a run that this analysis cannot test, as the study is read. A subclass adds its
        own reasons."""
        if self.data and self.needs.training_prompts:
            raise InputError(
                f"{self.kind} tests each run's own training prompts, so it takes no data"
            )
        if not config.has_model and (self.needs.sites or self.snapshots):
            raise InputError(f"{self.kind} tests a model's sites or snapshots, and `model` is none")
        self.needs.check(self.kind, config)
        if self.snapshots and not self.needs.model:
            raise InputError("snapshots would have no effect: this analysis tests no model")
        kept = config.train.snapshot_steps()
        if self.snapshots != "all" and (missing := sorted(set(self.snapshots) - kept)):
            steps = ", ".join(map(str, sorted(kept)))
            raise InputError(f"snapshots has {missing[0]}, and this run keeps steps {steps}")
        if config.train.stop_at and self.snapshots != "all":
            first = min(config.train.validation_steps())
            if (last := max(self.snapshots, default=0)) > first:
                raise InputError(
                    f"snapshots has {last}, and this run may stop at its goal from step {first} "
                    "on. Give `snapshots: all`"
                )

    def check_before_scoring(self, config: RunConfig) -> None:
        """Make the checks that run a plug-in or load a pretrained model's files. A run that has
        its scores already is spared them."""

    # What follows only parses its keys and says which of them count, as for any `Settings`.

    @field_validator("snapshots", mode="before")
    @classmethod
    def _steps_as_typed(cls, given: Any) -> Any:
        if isinstance(given, int):
            return [given]
        return given.casefold() if isinstance(given, str) else given

    @model_validator(mode="after")
    def _all_snapshots_if_needed(self) -> Self:
        if self.needs.snapshots and not self.snapshots:
            self.__dict__["snapshots"] = "all"
        return self

    @field_validator("data", mode="before")
    @classmethod
    def _keys_in_lower_case(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return {} if given is None else given
        return assign({}, {canonical_path(str(key)): value for key, value in given.items()})

    @field_serializer("data", when_used="json")
    def _without_data_frames(self, data: dict[str, Any]) -> Any:
        return to_jsonable_python(data, fallback=lambda value: type(value).__name__)

    @field_validator("references", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        given = [given] if isinstance(given, str | Path) else given
        if not isinstance(given, list | tuple):
            return given
        return [str(name) if isinstance(name, Path) else name for name in given]

    @field_validator("references")
    @classmethod
    def _normalised(cls, given: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if given and not (cls.reference_choice.any_predictor or cls.reference_choice.named):
            raise InputError("none apply")
        names = [external_name(name) or reference_spelling(name) for name in given or ()]
        return None if given is None else tuple(dict.fromkeys(names))

    def current_code(self) -> dict[str, str]:
        codes = (external_code(name, self.templates.get(name)) for name in self.references or ())
        return {
            key: value for code in (*codes, super().current_code()) for key, value in code.items()
        }

    def identity(self) -> dict[str, Any]:
        """Leave out the references' code, which decides their own scores alone."""
        code = {key: value for key, value in self.code.items() if not key.startswith(PREDICTOR)}
        keys = {key: value for key, value in super().identity().items() if key != "code"}
        return keys | {"code": code} if code else keys
