"""A study with everything resolved. Its folder keeps this, so that it needs no other file."""

from collections.abc import Iterator
from typing import Any, Self

from pydantic import Field, model_validator

from icl_lab.analyses.kinds import CONDITIONS, AnyAnalysis
from icl_lab.config.names import select
from icl_lab.config.settings import Settings
from icl_lab.errors import InputError, located, unknown
from icl_lab.runs.config import RunConfig
from icl_lab.studies.tables import Table


class Member(Settings):
    """One model of a study. Its seeds share a name."""

    name: str
    swept: dict[str, Any] = {}
    config: RunConfig

    @property
    def label(self) -> str:
        return f"{self.name}, seed {self.config.seed}"


class Paper(Settings):
    """What a study is compared with. It is only ever displayed."""

    citation: str = Field("", description="Where the published values are from.")
    published: dict[str, float] = Field(
        {}, description="Values by cell id; in a study file, the name of a CSV file that has them."
    )
    stated: dict[str, Any] = Field({}, description="The paper's settings, as `--set` paths.")
    assumed: dict[str, Any] = Field({}, description="Settings taken where the paper gives none.")
    flags: dict[str, str] = Field({}, description="Warnings on cells, by id. An id may hold `*`.")
    notes: tuple[str, ...] = Field((), description="How the paper was read where it is unclear.")


class Presentation(Settings):
    """The keys that a study file hands to its report unchanged."""

    title: str = Field("Study", description="The report's heading.")
    about: str = Field("", description="A paragraph under that heading.")
    profile: str = Field("", description="A label for its size, in the report and in results.csv.")
    caveat: str = Field("", description="A warning, put on the report and each figure and table.")
    curves: dict[str, tuple[str, ...]] = Field(
        {}, description="Titled groups of runs, each drawn as one figure of validation curves."
    )
    paper: Paper | None = Field(None, description="A paper to compare with.")
    tables: dict[str, Table] = Field({}, description="Layouts of the results, by name.")


class Plan(Presentation):
    members: tuple[Member, ...]
    analyses: dict[str, AnyAnalysis] = {}

    @model_validator(mode="after")
    def _check(self) -> Self:
        for name, analysis in self.analyses.items():
            with located(f"analyses.{name}"):
                configs = {member.name: member.config for member in self.tested_by(name)}
                for run, config in configs.items():
                    if config.data.kind != analysis.data_kind:
                        raise InputError(
                            f"{analysis.kind} tests runs on {analysis.data_kind} data, "
                            f"and the data of {run} is {config.data.kind}"
                        )
                analysis.check(configs)
        for title, patterns in self.curves.items():
            with located(f"curves.{title}"):
                select("run", (member.name for member in self.members), patterns)
        columns = ["experiment", "predictor", "metric", *CONDITIONS, *self.swept_keys]
        for name, table in self.tables.items():
            with located(f"tables.{name}"):
                for key in {key for cell in table.cells() for key, _ in cell.conditions}:
                    if key not in columns:
                        raise unknown("column of the results", key, columns)
        return self

    @property
    def swept_keys(self) -> list[str]:
        return list(dict.fromkeys(key for member in self.members for key in member.swept))

    @property
    def published(self) -> dict[str, float]:
        return self.paper.published if self.paper else {}

    def tested_by(self, experiment: str) -> list[Member]:
        names = select("run", (m.name for m in self.members), self.analyses[experiment].runs)
        return [member for name in names for member in self.members if member.name == name]

    def tests(self) -> Iterator[tuple[str, Member]]:
        """Each experiment with each model that it tests."""
        for experiment in self.analyses:
            for member in self.tested_by(experiment):
                yield experiment, member
