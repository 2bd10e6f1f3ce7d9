"""Everything that a report is drawn from."""

from dataclasses import dataclass
from functools import cached_property

import pandas as pd

from icl_lab.store import files
from icl_lab.store.run_folder import Status
from icl_lab.studies.plan import Member
from icl_lab.studies.results import measure, pool_seeds, with_paper_cells
from icl_lab.studies.study import Study

NEVER_LEARNED = "never learned its training tasks"
DAGGER = "†"


@dataclass
class Findings:
    study: Study

    @cached_property
    def _measured(self) -> pd.DataFrame:
        return measure(self.study)

    @cached_property
    def by_seed(self) -> pd.DataFrame:
        """The rows of results.csv."""
        table = with_paper_cells(self._measured, self.study.plan)
        failing = {(member.name, member.config.seed) for member, _ in self.shortfalls}
        models = zip(table["predictor"], table["seed"], strict=True)
        flags = [NEVER_LEARNED if model in failing else "" for model in models]
        return table.assign(profile=self.study.plan.profile, flag=flags)

    @cached_property
    def pooled(self) -> pd.DataFrame:
        """Over seeds. `published` lists the paper's values for a row: none, one or two."""
        pooled, plan = pool_seeds(self._measured), self.study.plan
        published: list[list[float]] = [[] for _ in range(len(pooled))]
        for table in plan.tables.values():
            for cell in table.cells():
                for index in cell.pick(pooled).index if cell.id in plan.published else ():
                    published[index].append(plan.published[cell.id])
        return pooled.assign(published=pd.Series(published, dtype=object))

    def of(self, experiment: str) -> pd.DataFrame:
        return self.pooled[self.pooled["experiment"] == experiment]

    def first_scores(self, experiment: str) -> dict[str, pd.DataFrame]:
        """Each run's scores by name. The first seed stands for all."""
        tables = {}
        for member in self.study.plan.tested_by(experiment):
            path = self.study.scores(experiment, member).path
            if path.exists() and member.name not in tables:
                tables[member.name] = files.read_table(path)
        return tables

    @cached_property
    def shortfalls(self) -> list[tuple[Member, str]]:
        """The models that never learned their own training tasks, each with its figures."""
        members = self.study.plan.members
        return [(m, found) for m in members if (found := self.study.run(m).shortfall())]

    def never_learned(self, name: str) -> bool:
        """In any of its seeds."""
        return any(member.name == name for member, _ in self.shortfalls)

    def marked(self, name: str) -> str:
        return f"{name} {DAGGER}" if self.never_learned(name) else name

    @cached_property
    def statuses(self) -> list[tuple[Member, Status]]:
        return [(m, self.study.run(m).folder.status()) for m in self.study.plan.members]

    @cached_property
    def missing(self) -> list[tuple[str, Member, str]]:
        """Each test without scores: its experiment, its model, and "failed" or "not run"."""
        failed = {member.label for member, status in self.statuses if status.state == "failed"}
        return [
            (experiment, member, "failed" if member.label in failed else "not run")
            for experiment, member in self.study.plan.tests()
            if not self.study.scores(experiment, member).path.exists()
        ]
