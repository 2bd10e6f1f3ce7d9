"""What every analysis has."""

from abc import abstractmethod
from collections.abc import Iterator, Mapping
from typing import Annotated, Any, ClassVar, Literal, Self

import pandas as pd
from pydantic import Field, PositiveInt, field_validator, model_validator

from icl_lab.analyses.references import CEILING, IDEAL, OUTSIDE, SELECTOR, THE_THREE, Reference
from icl_lab.analyses.rows import Row
from icl_lab.data.families import FAMILIES, FamilyNames, has_prior
from icl_lab.data.functions import FunctionData
from icl_lab.data.trials import Trial
from icl_lab.errors import InputError, unknown
from icl_lab.models.functions.own import OwnModel
from icl_lab.plugins.registry import FAMILY, PREDICTOR, UsesPlugins, code_of, is_stored
from icl_lab.references.baselines import BASELINES
from icl_lab.references.outside import outside_code, outside_name
from icl_lab.references.regression.baselines import Regressor
from icl_lab.runs.config import RunConfig
from icl_lab.runs.run import Run


class Analysis(UsesPlugins):
    incidental = frozenset({"runs", "title", "about", "references"})

    # Raise it with any change to `score`, so that stored scores are computed again.
    version: ClassVar[int] = 1
    # The columns that tell apart one predictor's results for one metric.
    conditions: ClassVar[tuple[str, ...]] = ()
    # The references that apply by default, and those that may be asked for.
    usual_references: ClassVar[tuple[str, ...]] = ()
    other_references: ClassVar[tuple[str, ...]] = ()

    data_kinds: ClassVar[tuple[str, ...]] = ("functions", "arithmetic")
    tests_models: ClassVar[bool] = True
    takes_any_predictor: ClassVar[bool] = True  # as a reference, if it has references at all

    kind: str
    runs: tuple[str, ...] = Field(
        ("*",), min_length=1, description="The runs to test, by name. `*` stands for any text."
    )
    title: str = Field("", description="Its heading in the report.")
    about: str = Field("", description="A paragraph under that heading.")
    contexts: int = Field(1000, ge=2, le=10**6, description="Test contexts.")
    references: tuple[str, ...] = Field((), description="What else takes the same test.")
    snapshots: Literal["all"] | tuple[PositiveInt, ...] = Field(
        (), description="Test the weights kept at these steps, or `all`, and not the final ones."
    )

    @field_validator("snapshots", mode="before")
    @classmethod
    def _as_typed(cls, given: Any) -> Any:
        if isinstance(given, int):
            return [given]
        return given.casefold() if isinstance(given, str) else given

    def unused(self) -> set[str]:
        return set() if self.snapshots else {"snapshots"}

    @property
    def all_conditions(self) -> tuple[str, ...]:
        if self.snapshots and "step" not in self.conditions:
            return (*self.conditions, "step")
        return self.conditions

    def check_snapshots(self, configs: Mapping[str, RunConfig]) -> None:
        if self.snapshots and not self.tests_models:
            raise InputError("snapshots would have no effect: this analysis tests no model")
        if isinstance(self.snapshots, str):
            return
        for name, config in configs.items():
            kept = config.train.evenly_spaced(config.train.snapshots)
            if lacking := sorted(set(self.snapshots) - kept):
                steps = ", ".join(map(str, sorted(kept)))
                raise InputError(f"snapshots has {lacking[0]}, and {name} keeps steps {steps}")

    @classmethod
    def defaults_for(cls, values: Mapping[str, Any]) -> dict[str, Any]:
        return {"references": cls.usual_references}

    @field_validator("references")
    @classmethod
    def _offered(cls, given: tuple[str, ...]) -> tuple[str, ...]:
        offered, names = cls.usual_references + cls.other_references, []
        if given and not offered:
            raise InputError("none apply")
        for written in given:
            name: str | None = written.casefold().replace(" ", "")
            if name and "=" in name and "regression" in cls.data_kinds and ":" not in name:
                Regressor.named(name)
            elif name not in offered:
                name = outside_name(written) if cls.takes_any_predictor else None
            if not name:
                raise unknown("reference", written, offered)
            names.append(name)
        return tuple(dict.fromkeys(names))

    def current_code(self) -> dict[str, str]:
        outside = [one.name for one in self.reference_list() if one.kind == OUTSIDE]
        return {key: value for name in outside for key, value in outside_code(name).items()}

    def identity(self) -> dict[str, Any]:
        """A reference's code decides its own scores alone."""
        code = {key: value for key, value in self.code.items() if not key.startswith(PREDICTOR)}
        keys = {key: value for key, value in super().identity().items() if key != "code"}
        return keys | {"code": code} if code else keys

    def check(self, configs: Mapping[str, RunConfig]) -> None:
        """Refuse, before any work, runs that this analysis cannot test."""

    def check_model(self, config: RunConfig) -> None:
        """The same, for what takes a model's own files to find out."""

    def key(self, config: RunConfig) -> Any:
        """What decides a run's scores, beside the run itself."""
        return self.identity()

    @abstractmethod
    def cost(self, config: RunConfig) -> float:
        """Roughly the floating-point operations of `score`."""

    @abstractmethod
    def score(self, predictor: Any, data: Any) -> pd.DataFrame:
        """The costly part, which is stored. `data` is the run's training distribution."""

    def score_run(self, run: Run, device: str) -> pd.DataFrame:
        data = run.config.data
        if not self.snapshots:
            return self.score(run.predictor(device=device), data)
        steps = run.folder.kept_steps() if self.snapshots == "all" else sorted(set(self.snapshots))
        return pd.concat(self.score(run.predictor(s, device), data).assign(step=s) for s in steps)

    @abstractmethod
    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        """One predictor's results."""

    def compare(self, scores: Mapping[str, pd.DataFrame]) -> Iterator[Row]:
        """Results that take several predictors of one seed. Each row names its `predictor`."""
        return iter(())

    def against(self, scores: pd.DataFrame, reference: pd.DataFrame) -> Iterator[Row]:
        """Results that take a model and one of its references."""
        return iter(())

    def made_predictors(self) -> tuple[str, ...]:
        """The names that `compare` gives its rows, beside those of runs."""
        return ()

    def runs_behind(self, predictor: str) -> tuple[str, ...]:
        """The runs that a predictor of its results is made of."""
        return (predictor,)

    def reference_list(self) -> list[Reference]:
        return list(map(Reference, self.references))

    def taken_by(self, reference: Reference, config: RunConfig) -> Self | None:
        """The test as a run's reference takes it, or None if that run has no such reference."""
        return self

    def check_reference(self, reference: Reference, config: RunConfig) -> None:
        """Refuse a reference that is out of reach for this run's data."""

    def reference_key(self, config: RunConfig) -> Any:
        """What decides a reference's prompts."""
        return self.key(config)

    def reference_cost(self, reference: Reference, config: RunConfig) -> float:
        return self.cost(config)


def refuse_own_model(name: str, config: RunConfig) -> None:
    if isinstance(config.model, OwnModel):
        raise InputError(f"it needs the lab's own sites, which the model of {name} lacks")


class FunctionAnalysis(Analysis):
    """An analysis of models that classify points."""

    incidental = Analysis.incidental | {"reference_contexts", "other_assumed_noise"}
    data_kinds = ("functions",)

    families: FamilyNames = ()
    queries: int = Field(200, ge=1, le=10**5, description="Queries on each context.")
    reference_contexts: int = Field(
        200, ge=2, le=10**6, description="References take only so many of the first contexts."
    )
    other_assumed_noise: tuple[Annotated[float, Field(ge=1e-6, lt=0.5)], ...] = Field(
        (), description="Rates beside 0.01 at which to try the ideal learner too."
    )

    @model_validator(mode="after")
    def _check_rates(self) -> Self:
        if self.other_assumed_noise and IDEAL not in self.references and not is_stored():
            raise InputError("other_assumed_noise would have no effect: references lacks ideal")
        return self

    @staticmethod
    def data_of(config: RunConfig) -> FunctionData:
        assert isinstance(config.data, FunctionData)
        return config.data

    @abstractmethod
    def families_for(self, data: FunctionData) -> tuple[str, ...]: ...

    def trial(self, data: FunctionData) -> Trial:
        return Trial(self.kind, data, self.contexts, self.queries)

    def cost(self, config: RunConfig) -> float:
        return self.passes(config) * self.contexts * config.prompt_cost(self.queries)

    def passes(self, config: RunConfig) -> float:
        """How many times `score` goes through its contexts."""
        return 1

    def reference_list(self) -> list[Reference]:
        rates = dict.fromkeys(self.other_assumed_noise if IDEAL in self.references else ())
        return super().reference_list() + [Reference(IDEAL, rate) for rate in rates]

    def current_code(self) -> dict[str, str]:
        own = (name for name in self.families if name not in FAMILIES)
        return super().current_code() | code_of(FAMILY, own)

    def taken_by(self, reference: Reference, config: RunConfig) -> Self | None:
        changes: dict[str, Any] = {"contexts": min(self.contexts, self.reference_contexts)}
        tested = self.families_for(self.data_of(config))
        known = tuple(name for name in tested if has_prior(name, config.code | self.code))
        if not reference.exists_for(config) or (reference.kind == CEILING and not known):
            return None
        if reference.kind == CEILING and known != tested:
            changes["families"] = known
        return self.model_copy(update=changes)

    def check_reference(self, reference: Reference, config: RunConfig) -> None:
        reference.check(config, self.families_for(self.data_of(config)))

    def reference_key(self, config: RunConfig) -> Any:
        data = self.data_of(config)
        return [self.identity(), data.dim, data.points, self.families_for(data)]

    def reference_cost(self, reference: Reference, config: RunConfig) -> float:
        return self.passes(config) * self.contexts * reference.cost(self.data_of(config))


class FamilyAnalysis(FunctionAnalysis):
    """An analysis that goes through families one at a time."""

    usual_references: ClassVar[tuple[str, ...]] = (*THE_THREE, BASELINES[0])
    other_references: ClassVar[tuple[str, ...]] = BASELINES[1:]

    families: FamilyNames = Field(
        (), description="The families to test on. Empty means each run's training families."
    )

    def families_for(self, data: FunctionData) -> tuple[str, ...]:
        return self.families or data.families


class PairAnalysis(FunctionAnalysis):
    """An analysis that sets one family against another. No one function is right, so it has no
    ceiling."""

    usual_references: ClassVar[tuple[str, ...]] = (IDEAL, SELECTOR, BASELINES[0])
    other_references: ClassVar[tuple[str, ...]] = BASELINES[1:]

    families: FamilyNames = Field(
        ("LC", "CC"), min_length=2, max_length=2, description="The two families."
    )

    def families_for(self, data: FunctionData) -> tuple[str, ...]:
        return self.families
