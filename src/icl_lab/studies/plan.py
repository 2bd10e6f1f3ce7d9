"""A study with everything resolved. Its folder keeps this, so that it needs no other file."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import product
from pathlib import Path
from typing import Any, Self

from pydantic import Field, model_validator

from icl_lab.analyses.capabilities import CombinesRuns, ReadsTraining, made_predictors
from icl_lab.analyses.kinds import AnyAnalysis
from icl_lab.config.names import select
from icl_lab.config.settings import Settings
from icl_lab.core.capabilities import FromDataset
from icl_lab.core.suites import BAYES_REFERENCES
from icl_lab.errors import InputError, located, unknown
from icl_lab.plugins.registry import PluginName, is_stored
from icl_lab.points.family_task import listed_families
from icl_lab.runs.config import RunConfig
from icl_lab.runs.tested_task import TestedTask
from icl_lab.studies.claims import Claim
from icl_lab.studies.evaluation import Evaluation
from icl_lab.studies.filters import Conditions, Where, as_list, no_match, value_matches
from icl_lab.studies.references import (
    check_ideal_learners,
    check_listed,
    listed_references,
    references_of,
)
from icl_lab.studies.slurm.settings import SlurmSettings
from icl_lab.studies.subjects import External, Subject
from icl_lab.studies.tables import Attribution, DisplayName, Table
from icl_lab.studies.tested_data import (
    TESTED_ON,
    checked_task,
    in_a_few_words,
    refuse_idle_keys,
    refuse_unlike_tests,
)

# Published files have these conditions in this order. Any others follow them.
CONDITION_ORDER = (  # noqa: SIM905
    "family flip context_points against step labels replaced category queries shown layer head top "
    "rank group split state task shots tokens shift place"
).split()

# Metrics that any analysis may have, which say how far its answers can be trusted.
DIAGNOSTICS = ("unanswered", "sampler_failed", "sampler_assumed_noise")


class Member(Settings):
    """One model of a study. The seeds of a run are members with one name."""

    name: str
    swept: dict[str, Any] = {}
    candidate: dict[str, Any] = {}  # the values of `best_over`. Candidates share a name
    config: RunConfig
    source: Path | None = Field(None, exclude=True)  # the folder of a run that is trained already

    @property
    def candidate_label(self) -> str:
        return " ".join(f"{path}={value}" for path, value in self.candidate.items())

    @property
    def full_name(self) -> str:
        return f"{self.name} ({self.candidate_label})" if self.candidate else self.name

    @property
    def label(self) -> str:
        return f"{self.full_name}, seed {self.config.seed}"

    def with_seed(self, seed: int) -> Self:
        return self.model_copy(update={"config": self.config.model_copy(update={"seed": seed})})


class Paper(Settings):
    """A paper that a study is compared with. It affects only the report."""

    citation: str = Field("", description="Where the published values are from.")
    published: dict[str, float] = Field(
        {},
        description="Values by cell id, with shares as fractions; in a study file, the name of "
        "a CSV file that has them.",
    )
    stated: dict[str, Any] = Field({}, description="The paper's settings, as `--set` paths.")
    assumed: dict[str, Any] = Field({}, description="Settings taken where the paper gives none.")
    flags: dict[str, str] = Field({}, description="Warnings on cells, by id. An id may hold `*`.")
    gaps: dict[str, Attribution] = Field(
        {},
        description="The causes of gaps over 3 percentage points, by cell id. An id may hold `*`, "
        "and the last that fits a cell counts.",
    )
    notes: tuple[str, ...] = Field((), description="How the paper was read where it is unclear.")

    @model_validator(mode="after")
    def _check_gaps(self) -> Self:
        with located("gaps"):
            select("published cell", self.published, self.gaps)
        return self


class Presentation(Settings):
    """The keys that a study file hands to its report unchanged."""

    title: str = Field("Study", description="The report's heading.")
    about: str = Field("", description="A paragraph under that heading.")
    profile: str = Field("", description="A label for its size, in the report and in results.csv.")
    caveat: str = Field("", description="A warning, put on the report and each figure and table.")
    names: dict[str, DisplayName] = Field(
        {},
        description="What figures and tables call a run, reference, metric, family, key, row or "
        "column. Here alone, text between `$` and `$` is maths.",
    )
    curves: dict[str, tuple[str, ...]] = Field(
        {}, description="Titled groups of runs, each drawn as one figure of validation curves."
    )
    paper: Paper | None = Field(None, description="A paper to compare with.")
    tables: dict[str, Table] = Field({}, description="Layouts of the results, by name.")
    claims: dict[str, Claim] = Field({}, description="Claims to judge, by name.")


class Plan(Presentation):
    """A study's models and analyses, resolved and checked."""

    members: tuple[Member, ...]
    analyses: dict[str, AnyAnalysis] = {}
    # By analysis and then by run, the task that an analysis's `data` comes to.
    tested: dict[str, dict[str, TestedTask]] = {}
    slurm: SlurmSettings = Field(SlurmSettings(), exclude=True)  # decides no result
    repeatable: tuple[str, ...] = ()  # under `--seeds auto`, the runs that may get more seeds

    @model_validator(mode="after")
    def _check(self) -> Self:
        if is_stored():
            return self
        for name, analysis in self.analyses.items():
            with located(f"analyses.{name}"):
                if analysis.data:
                    self.tested[name] = self._tested_tasks(name)
                self._check_analysis(name)
        if not self.models and not self.analyses:
            raise InputError("this study has neither a model nor an analysis")
        self._check_predictors_names()
        for title, patterns in self.curves.items():
            with located(f"curves.{title}"):
                select("run", (member.name for member in self.members), patterns)
        names = self._known_names() if self.tables or self.claims else {}
        known = self._known_values() if self.tables and not self.paper else {}
        for name, table in self.tables.items():
            with located(f"tables.{name}"):
                self._check_columns({key for cell in table.cells() for key, _ in cell.conditions})
                # A paper's table keeps the cells of runs that a smaller profile leaves out.
                for cell in () if self.paper else table.cells():
                    _check_names(dict(cell.conditions), names)
                    self._check_values(cell.conditions, known)
        for name, claim in self.claims.items():
            for variant, (title, comparison) in product(claim.variants, claim.comparisons()):
                with located(f"claims.{name}: {title}"):
                    for side in claim.sides(comparison, variant):
                        self._check_columns({*side, *comparison.each})
                        _check_names(side, names)
        return self

    def _one_seed_of_each_run(self, experiment: str) -> dict[str, Member]:
        return {member.name: member for member in self.tested_by(experiment)}

    def _tested_tasks(self, experiment: str) -> dict[str, TestedTask]:
        tasks = {}
        for run, member in self._one_seed_of_each_run(experiment).items():
            with located(f"run {run}: data"):
                tasks[run] = checked_task(self.analyses[experiment], member.config)
        return tasks

    def _check_predictors_names(self) -> None:
        """Refuse a name that would stand for two predictors in the results."""
        tested = [
            reference for name in self.analyses for _, reference, _ in self.references_in(name)
        ]
        built_in = {reference.name for reference in tested if not isinstance(reference, External)}
        users = {reference.name for reference in tested if isinstance(reference, External)}
        runs = {member.name.casefold() for member in self.members}
        if clashes := runs & {*BAYES_REFERENCES, *built_in, *users}:
            raise InputError(f"{clashes.pop()!r} is the name of a reference: rename that run")
        if clashes := users & built_in:
            raise InputError(
                f"your predictor {clashes.pop()} has the name of a built-in reference that an "
                "analysis takes by default: list that analysis's references, or rename yours"
            )

    def _check_analysis(self, name: str) -> None:
        members = self._one_seed_of_each_run(name)
        evaluations = {}
        for run, member in members.items():
            with located(f"run {run}"):
                evaluation = evaluations[run] = self.evaluation(name, member)
                evaluation.analysis.check(self.tested_config(name, member))
                for suite in evaluation.suites():
                    suite.check()
                _refuse_unlisted_conditions(evaluation)
                if name in self.tested:
                    refuse_idle_keys(self.analyses[name], member.config, self.tested[name][run])
        _refuse_family_of_two_meanings(evaluations.values())
        if name in self.tested:
            configs = {run: member.config for run, member in members.items()}
            refuse_unlike_tests(self.analyses[name], configs, self.tested[name])
        if isinstance(analysis := self.analyses[name], CombinesRuns):
            analysis.check_together(
                {run: evaluation.task for run, evaluation in evaluations.items()}
            )

        with located("references"):
            check_listed(
                [(evaluation, members[run].config.data) for run, evaluation in evaluations.items()]
            )
            check_ideal_learners(analysis, [member.config for member in members.values()])
        references: dict[str, set[str]] = {run: set() for run in members}
        for member, reference, evaluation in self.references_in(name):
            references[member.name].add(reference.name)
            with located(f"references: {reference.name} of {member.name}"):
                reference.check(evaluation.task)
        for run, member in members.items():
            if len(references[run]) < (least := analysis.reference_choice.at_least):
                raise InputError(f"run {run}: {analysis.kind} needs {least} references or more")
            if not (member.config.has_model or references[run]):
                raise InputError(f"run {run} has neither a model nor a reference to test")

    def _check_columns(self, keys: set[str]) -> None:
        known = [
            "experiment",
            "predictor",
            "reference_for",
            "metric",
            TESTED_ON,
            *self.conditions,
            *self.swept_keys,
        ]
        swept = set(map(str.casefold, self.swept_keys))
        if strangers := sorted(key for key in keys - set(known) if key.casefold() not in swept):
            raise unknown("column of the results", strangers[0], known)

    def _known_names(self) -> dict[str, list[str]]:
        """Return the names that a filter may give, by the column of the results."""
        runs = [member.name for member in self.members]
        others = [
            reference
            for name in self.analyses
            for member in self.tested_by(name)
            for reference in listed_references(self.evaluation(name, member))
        ]
        others += [
            name for analysis in self.analyses.values() for name in made_predictors(analysis)
        ]
        predictors = [*runs, *others]
        return {"experiment": list(self.analyses), "predictor": predictors, "reference_for": runs}

    def _known_values(self) -> dict[str, list[Any]]:
        """Return the values of those columns of the results that are known before any work. The
        report checks the rest."""
        known = {key: [m.swept[key] for m in self.members if m.swept] for key in self.swept_keys}
        tasks = [member.config.data for member in self.members]
        evaluations = (self.evaluation(*test) for test in self.tests())
        tests = [(evaluation.analysis, evaluation.task) for evaluation in evaluations]
        if not self.tested and all(hasattr(task, "families") for task in tasks):
            known["family"] = [
                name
                for holder, task in [*tests, *zip(tasks, tasks, strict=True)]
                for name in listed_families(task, getattr(holder, "families", ()))
            ]
        metrics = [test.metric_names(task) for test, task in tests]
        if tests and None not in metrics and all(a.needs.model for a in self.analyses.values()):
            known["metric"] = [*(name for names in metrics for name in names or ()), *DIAGNOSTICS]
        return known

    def _check_values(self, conditions: Conditions, known: Mapping[str, list[Any]]) -> None:
        for key, wanted in conditions:
            if key in known and not any(value_matches(value, wanted) for value in known[key]):
                raise no_match(key, wanted, known[key])

    @property
    def models(self) -> list[Member]:
        """The members, but those of `model: none`, which only their references stand for."""
        return [member for member in self.members if member.config.has_model]

    @property
    def adds_seeds(self) -> bool:
        """Whether the claims are judged look by look, as under `--seeds auto`."""
        return bool(self.repeatable)

    @property
    def conditions(self) -> list[str]:
        used = (name for experiment in self.analyses for name in self.conditions_of(experiment))
        return list(dict.fromkeys([*CONDITION_ORDER, *used]))

    def conditions_of(self, experiment: str) -> tuple[str, ...]:
        """Return the columns that tell apart one predictor's results in an experiment."""
        analysis = self.analyses[experiment]
        return (*analysis.conditions, "step") if analysis.snapshots else analysis.conditions

    @property
    def swept_keys(self) -> list[str]:
        return list(dict.fromkeys(key for member in self.members for key in member.swept))

    @property
    def published(self) -> dict[str, float]:
        return self.paper.published if self.paper else {}

    def tested_by(self, experiment: str) -> list[Member]:
        names = select("run", (m.name for m in self.members), self.analyses[experiment].runs)
        return [member for name in names for member in self.members if member.name == name]

    def evaluation(self, experiment: str, member: Member) -> Evaluation:
        """Return the test that an experiment sets one member, and that member's references."""
        return Evaluation.of(self.analyses[experiment], self.tested_config(experiment, member))

    def tested_config(self, experiment: str, member: Member) -> RunConfig:
        """Return a member's config, with the task that an experiment tests it on as its `data`."""
        tested = self.tested.get(experiment, {}).get(member.name)
        return member.config.tested_on(tested.task, tested.code) if tested else member.config

    def tested_on(self, experiment: str) -> str:
        """Return an experiment's `data` in a few words, or nothing if it has none."""
        tasks = self.tested.get(experiment, {}).values()
        return next((in_a_few_words(self.analyses[experiment], task) for task in tasks), "")

    def datasets(self, experiment: str) -> list[FromDataset]:
        """Return those of the tasks that an experiment tests its runs on which are data sets."""
        tasks = (
            self.tested_config(experiment, member).data for member in self.tested_by(experiment)
        )
        return [task for task in tasks if isinstance(task, FromDataset)]

    def tests(self) -> Iterator[tuple[str, Member]]:
        """Yield each experiment with each model that it tests."""
        for experiment, analysis in self.analyses.items():
            for member in self.tested_by(experiment):
                is_of_models = analysis.needs.model or isinstance(analysis, ReadsTraining)
                if is_of_models and member.config.has_model:
                    yield experiment, member

    def references_in(
        self, experiment: str, answers: Path | None = None
    ) -> Iterator[tuple[Member, Subject, Evaluation]]:
        """Yield each run with each of its references, which all its seeds share, and with the test
        that this takes. A served model keeps its answers in the folder `answers`."""
        first_seeds: dict[str, Member] = {}
        for member in self.tested_by(experiment):
            first_seeds.setdefault(member.full_name, member)
        for member in first_seeds.values():
            whole = self.evaluation(experiment, member)
            for reference, evaluation in references_of(whole, member.config, answers):
                yield member, reference, evaluation

    @property
    def codes(self) -> list[dict[str, str]]:
        """What each run and each analysis records of its plug-ins."""
        users = [*(member.config for member in self.members), *self.analyses.values()]
        users += [task for by_run in self.tested.values() for task in by_run.values()]
        return [user.code for user in users]

    @property
    def code(self) -> dict[str, str]:
        """The record of every plug-in that the study uses."""
        return {key: value for code in self.codes for key, value in code.items()}


def _check_names(where: Where, known: Mapping[str, list[str]]) -> None:
    """Refuse a filter that names an experiment or a predictor which the study lacks."""
    for key, names in known.items():
        select(key, names, [str(pattern) for pattern in as_list(where.get(key, []))])


def _refuse_unlisted_conditions(evaluation: Evaluation) -> None:
    """Refuse suites that differ in a condition which the results would lack. Their scores would be
    averaged together, and a context that they share would count twice."""
    analysis, suites = evaluation.analysis, evaluation.suites()
    for key in sorted({key for suite in suites for key in suite.conditions}):
        if key not in analysis.conditions and len({s.conditions.get(key) for s in suites}) > 1:
            raise InputError(
                f"the suites of {analysis.kind} differ in {key!r}, which its results would not "
                f"tell apart: add it to `{type(analysis).__name__}.conditions`"
            )


def _refuse_family_of_two_meanings(evaluations: Iterable[Evaluation]) -> None:
    """Refuse a name that would stand for a plug-in in some rows, and a built-in in others."""
    names = [
        suite.conditions.get("family")
        for evaluation in evaluations
        for suite in evaluation.suites()
    ]
    built_in = {name for name in names if not isinstance(name, PluginName)}
    for name in names:
        if isinstance(name, PluginName) and name in built_in:
            raise InputError(
                f"{name} is your {name.role} for some runs, and the built-in one for others: "
                "rename yours"
            )
