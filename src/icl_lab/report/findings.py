"""Everything that a report is drawn from."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from icl_lab.analyses.base import Analysis
from icl_lab.analyses.capabilities import made_predictors
from icl_lab.analyses.charts import Experiment, with_references
from icl_lab.report.gaps import Gap, gaps
from icl_lab.report.names import DisplayNames
from icl_lab.store import files
from icl_lab.store.status import Status
from icl_lab.studies.best_over import candidates, with_best_candidates
from icl_lab.studies.ideal_learners import with_ideal_learners
from icl_lab.studies.plan import Member
from icl_lab.studies.results import (
    NEVER_LEARNED,
    WORKING_COLUMNS,
    measure,
    pool_seeds,
    with_model_columns,
    with_paper_cells,
)
from icl_lab.studies.stopped_seeds import with_stopped_seeds_carried
from icl_lab.studies.study import Study
from icl_lab.studies.summaries import UNANSWERED_SHARE, Summaries
from icl_lab.studies.verdicts import Verdict, judge, judge_ideal_learners

DAGGER = "†"


@dataclass
class Findings:
    """A study's results, verdicts and missing work, each computed on first use. Under `best_over`,
    only each run's best candidate counts."""

    study: Study
    summaries: Summaries = field(default_factory=Summaries)

    def __post_init__(self) -> None:
        self.candidates = candidates(self.study)
        self.study = with_best_candidates(self.study)
        self.names = DisplayNames(self.study.plan.names)

    @cached_property
    def _measured(self) -> pd.DataFrame:
        return measure(self.study, self.summaries)

    @cached_property
    def _comparable(self) -> pd.DataFrame:
        """The results by seed, ready to be pooled or paired."""
        return with_stopped_seeds_carried(self._measured, self.study)

    @cached_property
    def by_seed(self) -> pd.DataFrame:
        """The rows of results.csv."""
        table = with_paper_cells(self._measured.drop(columns=WORKING_COLUMNS), self.study.plan)
        return with_model_columns(table.assign(profile=self.study.plan.profile), self.study)

    @cached_property
    def verdicts(self) -> list[Verdict]:
        return list(judge(self.study.plan, self._comparable))

    @cached_property
    def ideal_verdicts(self) -> list[Verdict | None]:
        """The verdict of each claim's tests on the ideal learners, or None without any, in the
        order of `verdicts`."""
        if not self.verdicts:
            return []
        results = with_ideal_learners(self.study, self._measured, self.summaries)
        return [
            judge_ideal_learners(self.study.plan, results, verdict) for verdict in self.verdicts
        ]

    @cached_property
    def pooled(self) -> pd.DataFrame:
        """The results pooled over seeds. The column `published` lists the paper's values for a row:
        none, one or two."""
        pooled, plan = pool_seeds(self._comparable), self.study.plan
        published: list[list[float]] = [[] for _ in range(len(pooled))]
        for table in plan.tables.values():
            for cell in table.cells():
                for index in cell.pick(pooled).index if cell.id in plan.published else ():
                    published[index].append(plan.published[cell.id])
        return pooled.assign(published=pd.Series(published, dtype=object))

    @cached_property
    def gaps(self) -> list[Gap]:
        return gaps(self.study.plan, self.pooled)

    def of(self, experiment: str) -> pd.DataFrame:
        """Return the models' results in an experiment."""
        results = self.pooled[self.pooled["experiment"] == experiment]
        return results[results["reference_for"].isna()]

    def references(self, experiment: str) -> pd.DataFrame:
        """Return the references' results in an experiment, repeated for each run that has them."""
        results = self.pooled[self.pooled["experiment"] == experiment]
        return results[results["reference_for"].notna()]

    def subjects(self, experiment: str) -> pd.DataFrame:
        """Return the models' results in an experiment. The references of a run that has no model
        stand in its place."""
        models, references = self.of(experiment), self.references(experiment)
        awaited = [member.name for name, member, _ in self.missing if name == experiment]
        is_alone = ~references["reference_for"].isin([*models["predictor"], *awaited])
        return with_references(models, references[is_alone]) if is_alone.any() else models

    def experiments(self, experiment: str) -> Iterator[tuple[Analysis, Experiment]]:
        """Yield an experiment's analysis with its results, once for each task-specific form that
        the analysis takes."""
        plan, scores = self.study.plan, self.first_scores(experiment)
        by_form: dict[type[Analysis], list[Member]] = defaultdict(list)
        for member in plan.tested_by(experiment):
            by_form[type(plan.evaluation(experiment, member).analysis)].append(member)
        models, references = (
            rows[rows["declared"] != UNANSWERED_SHARE]  # which the tables show
            for rows in (self.subjects(experiment), self.references(experiment))
        )
        references = references[references["reference_for"].isin(models["predictor"])]
        for members in by_form.values():
            configs = {member.name: plan.tested_config(experiment, member) for member in members}
            names = [*configs, *made_predictors(plan.analyses[experiment])]
            results = Experiment(
                models[models["predictor"].isin(names) | models["reference_for"].isin(names)],
                references[references["reference_for"].isin(names)],
                {name: table for name, table in scores.items() if name in configs},
                configs,
                plan.swept_keys,
                self.marked,
            )
            yield plan.evaluation(experiment, members[0]).analysis, results

    @cached_property
    def _references_by_run(self) -> dict[tuple[str, ...], pd.DataFrame]:
        return dict(iter(self.pooled.groupby(["experiment", "reference_for", "metric"])))

    def beside(self, result: Any) -> pd.DataFrame:
        """Return the references' results on the same test as one model's `result`. A reference that
        lacks a condition, such as a layer, matches every value of it."""
        analysis = self.study.plan.analyses[result["experiment"]]
        key = result["experiment"], result["predictor"], result["metric"]
        references = self._references_by_run.get(key, self.pooled[:0])
        for condition in set(analysis.conditions) & set(references.columns):
            references = references[
                references[condition].isna() | (references[condition] == result[condition])
            ]
        return references

    def first_scores(self, experiment: str) -> dict[str, pd.DataFrame]:
        """Return the table of scores of each run's first seed, by the run's name."""
        tables = {}
        for table in self.study.model_scores(experiment):
            if table.member.name not in tables and table.exists():
                tables[table.member.name] = files.read_table(table.path)
        return tables

    @cached_property
    def shortfalls(self) -> list[tuple[Member, str]]:
        """The models that never learned their training tasks, each with the numbers that show
        it."""
        members = self.study.plan.members
        return [(m, figures) for m in members if (figures := self.study.run(m).shortfall())]

    @cached_property
    def _unlearned(self) -> set[str]:
        """The runs in which some seed never learned, and the predictors that combine them, such as
        `mix`."""
        flagged = self._measured["predictor"][self._measured["flag"] == NEVER_LEARNED]
        return {*flagged, *(member.name for member, _ in self.shortfalls)}

    @property
    def marked(self) -> Callable[[str], str]:
        """A function that adds a dagger to the name of a run that never learned its training
        tasks. It holds no findings, so it can be sent to another process."""
        unlearned = self._unlearned
        return lambda name: f"{name} {DAGGER}" if name in unlearned else name

    @cached_property
    def statuses(self) -> list[tuple[Member, Status]]:
        return [(m, self.study.run(m).folder.status()) for m in self.study.plan.models]

    @cached_property
    def missing(self) -> list[tuple[str, Member, str]]:
        """Each test without scores: its experiment, its model, and "failed" or "not run"."""
        failed = {member.label for member, status in self.statuses if status.state == "failed"}
        return [
            (
                table.experiment,
                table.member,
                "failed" if table.member.label in failed else "not run",
            )
            for table in self.study.model_scores()
            if not table.exists()
        ]

    @cached_property
    def missing_references(self) -> int:
        """The number of the references' tables of scores that are not computed yet."""
        return len({table.path for table in self.study.reference_scores() if not table.exists()})
