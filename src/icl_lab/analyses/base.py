"""What every analysis has. Its fields are its keys in a study file."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any, ClassVar, Literal, Self

import pandas as pd
from pydantic import Field, NonNegativeInt, field_validator

from icl_lab.analyses.charts import Chart, Experiment
from icl_lab.analyses.references import Reference
from icl_lab.analyses.rows import Row
from icl_lab.config.settings import Neutral
from icl_lab.core.prompts import Predictor, Prompts
from icl_lab.core.suites import CEILING, SuiteSpec
from icl_lab.core.task import Task
from icl_lab.errors import InputError, unknown
from icl_lab.models.sites import HEADS, PATTERN, RESIDUAL
from icl_lab.models.template import Template, read_template
from icl_lab.plugins.record import UsesPlugins
from icl_lab.plugins.registry import PREDICTOR
from icl_lab.references.external import external_code, external_name, template_files
from icl_lab.runs.config import RunConfig
from icl_lab.runs.run import Run

SITES_NEEDED = {
    HEADS: "sites named `heads`, of shape [batch, tokens, heads, head width]",
    PATTERN: "attention weights: sites named `pattern`, of shape [batch, heads, tokens, tokens]",
    RESIDUAL: "sites named `embedding` or `residual`, of shape [batch, tokens, width]",
}

Steps = Literal["all"] | tuple[NonNegativeInt, ...]
Test = tuple[dict[str, Any], Iterator[Prompts]]  # its conditions, and its batches


class Analysis(UsesPlugins):
    incidental = frozenset({"runs", "title", "about", "references", "templates"})

    # Raise it with any change to `score`, so that stored scores are computed again. A change that
    # moves only some of them goes into `store/migrations/mends.py` instead.
    version: ClassVar[int] = 1
    # The tasks that it takes, the keys of SITES_NEEDED that a model must have, and whether it
    # tests models at all.
    task_type: ClassVar[type[Task]] = Task  # type: ignore[type-abstract]
    needs: ClassVar[frozenset[str]] = frozenset()
    tests_models: ClassVar[bool] = True
    gives_numbers: ClassVar[bool] = True  # and not pictures alone
    # The columns that tell apart one predictor's results for one metric, and those of them that
    # get a curve each when it is drawn over training.
    conditions: ClassVar[tuple[str, ...]] = ()
    curves_by: ClassVar[tuple[str, ...]] = ()
    draws_its_steps: ClassVar[bool] = False  # so `charts` is asked even with `snapshots`
    # Its references: whether a task's and a user's apply, those that it adds, and its defaults if
    # they are not just the added ones and the task's usual ones.
    takes_any_predictor: ClassVar[bool] = True
    extra_references: ClassVar[tuple[str, ...]] = ()
    usual_references: ClassVar[tuple[str, ...] | None] = None

    kind: str
    runs: tuple[str, ...] = Field(
        ("*",), min_length=1, description="The runs to test, by name. `*` stands for any text."
    )
    title: str = Field("", description="Its heading in the report.")
    about: str = Field("", description="A paragraph under that heading.")
    contexts: int = Field(1000, ge=2, le=10**6, description="Test contexts.")
    references: tuple[str, ...] | None = Field(
        None, description="What else takes the same test. `null` is the usual ones for each run."
    )
    snapshots: Annotated[Steps, Neutral(())] = Field(
        (), description="Test the weights kept at these steps, or `all`, and not the final ones."
    )
    # By reference. They are read from their files and stored, so that a folder needs no other file.
    templates: dict[str, Template] = {}

    @field_validator("snapshots", mode="before")
    @classmethod
    def _steps_as_typed(cls, given: Any) -> Any:
        if isinstance(given, int):
            return [given]
        return given.casefold() if isinstance(given, str) else given

    @field_validator("references", mode="before")
    @classmethod
    def _one_or_many(cls, given: Any) -> Any:
        return [given] if isinstance(given, str) else given

    @field_validator("references")
    @classmethod
    def _normalised(cls, given: tuple[str, ...] | None) -> tuple[str, ...] | None:
        if given and not (cls.takes_any_predictor or cls.extra_references):
            raise InputError("none apply")
        names = [external_name(name) or name.casefold().replace(" ", "") for name in given or ()]
        return None if given is None else tuple(dict.fromkeys(names))

    # What it computes

    @abstractmethod
    def score(self, predictor: Predictor, task: Any) -> pd.DataFrame:
        """The costly part, which is stored: as a rule, a row for each context."""

    @abstractmethod
    def summarise(self, scores: pd.DataFrame, task: Any) -> Iterator[Row]:
        """One predictor's results."""

    @abstractmethod
    def charts(self, found: Experiment) -> Iterator[Chart]: ...

    @abstractmethod
    def cost(self, config: RunConfig) -> float:
        """Roughly the floating-point operations of `score`."""

    def prompts(self, task: Any) -> Iterator[Test]:
        """What `score` asks a predictor, so that others can score their own on the same."""
        raise InputError(f"{self.kind} is no test of answers, so it has no prompts to write")

    def first_batches(self, task: Any) -> list[Prompts]:
        """Return the start of each of its tests, or some prompts like those that it uses."""
        try:
            tests = [batches for _, batches in self.prompts(task)]
        except InputError:  # it is no test of answers
            tests = [next(task.suites(SuiteSpec(self.kind, 2, 1))).batches()]
        return [next(batches) for batches in tests]

    def key(self, config: RunConfig) -> Any:
        """What decides a run's scores, beside the run itself."""
        return self.identity()

    def metric_names(self, task: Any) -> list[str] | None:
        """Those of a model's results, if they are known before any work."""
        return None

    def against(self, scores: pd.DataFrame, reference: pd.DataFrame, task: Any) -> Iterator[Row]:
        """Results that take a model and one of its references."""
        return iter(())

    def compare(self, scores: Mapping[str, pd.DataFrame]) -> Iterator[Row]:
        """Results that take several runs of one seed. Each row names its `predictor`."""
        return iter(())

    def made_predictors(self) -> dict[str, tuple[str, ...]]:
        """The names that `compare` gives its rows, each with the runs that it is made of."""
        return {}

    def joint_metrics(self) -> dict[str, tuple[str, ...]]:
        """The metrics that `compare` gives a run, each with all the runs that decide it."""
        return {}

    def runs_behind(self, predictor: str, metric: str) -> tuple[str, ...]:
        several = self.joint_metrics().get(metric) or self.made_predictors().get(predictor)
        return several or (predictor,)

    def validation_levels(self, references: pd.DataFrame, on: str) -> pd.DataFrame:
        """Those of its references' results that are on the distribution of a validation curve."""
        return references[:0]

    # What it refuses, before any training

    def check(self, config: RunConfig) -> None:
        """Refuse a run that it cannot test. A subclass adds its own reasons."""
        changed = set(self.model_dump(exclude_defaults=True))
        config.data.check_analysis(self.kind, changed)
        if not config.has_model and (self.needs or self.tested_steps):
            raise InputError(f"{self.kind} tests a model's sites or snapshots, and `model` is none")
        if self.needs and (lacking := sorted(self.needs - config.site_map().roles)):
            raise InputError(
                f"{self.kind} needs {SITES_NEEDED[lacking[0]]}, "
                f"which a model of kind {config.model.kind} lacks"
            )
        if self.snapshots and not self.tests_models:
            raise InputError("snapshots would have no effect: this analysis tests no model")
        kept = config.train.snapshot_steps()
        if self.snapshots != "all" and (missing := sorted(set(self.snapshots) - kept)):
            steps = ", ".join(map(str, sorted(kept)))
            raise InputError(f"snapshots has {missing[0]}, and this run keeps steps {steps}")

    def check_together(self, configs: Mapping[str, RunConfig]) -> None:
        """Refuse runs that it cannot test side by side."""

    def check_model(self, config: RunConfig) -> None:
        """As `check`, for what takes a model's own files to find out."""

    # Its snapshots

    @property
    def tested_steps(self) -> Steps:
        return self.snapshots

    @property
    def all_conditions(self) -> tuple[str, ...]:
        return (*self.conditions, "step") if self.tested_steps else self.conditions

    def snapshot_count(self, config: RunConfig) -> int:
        steps = config.train.snapshot_steps() if self.tested_steps == "all" else self.tested_steps
        return max(1, len(steps))

    def score_run(self, run: Run, device: str) -> pd.DataFrame:
        task, wanted = run.config.data, self.tested_steps
        if not wanted:
            return self.score(run.predictor(device=device), task)
        steps = run.folder.kept_steps() if wanted == "all" else sorted(set(wanted))
        return pd.concat(self.score(run.predictor(s, device), task).assign(step=s) for s in steps)

    # Its references

    def current_code(self) -> dict[str, str]:
        codes = (external_code(name, self.templates.get(name)) for name in self.references or ())
        return {
            key: value for code in (*codes, super().current_code()) for key, value in code.items()
        }

    def with_templates(self, paths: Mapping[str, Path]) -> Self:
        """With those that its language models name. `paths` says where a study file's lie."""
        if self.templates:
            raise InputError("templates is no key: name one in references, as hf:MODEL@FILE.yaml")
        templates = {
            name: read_template(paths.get(file, Path(file)))
            for name in self.references or ()
            for file in template_files(name)
        }
        if not templates:
            return self
        read = self.model_copy(update={"templates": templates})
        return read.model_copy(update={"code": read.current_code()})

    def identity(self) -> dict[str, Any]:
        """A reference's code decides its own scores alone."""
        code = {key: value for key, value in self.code.items() if not key.startswith(PREDICTOR)}
        keys = {key: value for key, value in super().identity().items() if key != "code"}
        return keys | {"code": code} if code else keys

    def default_references(self, task: Task) -> tuple[str, ...]:
        if self.usual_references is not None:
            return self.usual_references
        return self.extra_references + (task.usual_references if self.takes_any_predictor else ())

    def reference_list(self, task: Task) -> list[Reference]:
        names = self.default_references(task) if self.references is None else self.references
        return [
            Reference(
                name,
                is_external=f"{PREDICTOR} {name}" in self.code,
                template=self.templates.get(name),
            )
            for name in names
        ]

    def offers(self, reference: Reference, task: Task) -> bool:
        if reference.is_external:
            return self.takes_any_predictor
        if reference.written in self.extra_references:
            return True
        return self.takes_any_predictor and bool(task.reference(reference.written))

    def not_offered(self, reference: Reference, task: Task) -> InputError:
        of_task = task.references() if self.takes_any_predictor else ()
        return unknown("reference", reference.written, [*self.extra_references, *of_task])

    def taken_by(self, reference: Reference, config: RunConfig) -> Self | None:
        """The test as a run's reference takes it, or None if that run has no such reference."""
        exists = reference.kind == CEILING or reference.exists_for(config)
        return self if exists and self.offers(reference, config.data) else None

    def limited_for(self, reference: Reference, config: RunConfig) -> Self:
        """Return the test on as many of its first contexts as a run's reference takes."""
        return self

    def is_costly(self, reference: Reference, config: RunConfig) -> bool:
        """A user's predictor, or a language model, may be of any cost."""
        predictor = reference.of_task(config)
        return predictor is None or predictor.is_costly

    def check_reference(self, reference: Reference, config: RunConfig) -> None:
        if predictor := reference.of_task(config):
            predictor.check()

    def score_reference(self, reference: Reference, config: RunConfig) -> pd.DataFrame:
        if reference.kind == CEILING:
            return self.score_ceiling(config.data)
        return self.score(reference.build(config), config.data)

    def score_ceiling(self, task: Any) -> pd.DataFrame:
        """For an analysis with the ceiling among its `extra_references`."""
        raise NotImplementedError

    def reference_key(self, config: RunConfig) -> Any:
        """What decides a reference's prompts."""
        return [self.key(config), config.data.identity()]

    def reference_cost(self, reference: Reference, config: RunConfig) -> float:
        return self.cost(config)
