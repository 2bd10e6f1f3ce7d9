"""A plan in its folder: where each run and each table of scores lies."""

import time
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from icl_lab.analyses.capabilities import ReadsTraining
from icl_lab.errors import DamagedError, InputError, located, warn
from icl_lab.plugins.registry import reading_stored
from icl_lab.runs.run import Run
from icl_lab.store import files
from icl_lab.store.folder import Folder
from icl_lab.store.migrations.settings import upgraded_plan
from icl_lab.store.run_folder import RunFolder
from icl_lab.store.status import IndexedRun, IndexedScores, StudyIndex
from icl_lab.studies.plan import Member, Plan
from icl_lab.studies.score_table import ScoreTable
from icl_lab.studies.subjects import TrainedModel


class StudyFolder(Folder):
    kind = "study"

    @property
    def log_path(self) -> Path:
        return self.path / "log.txt"

    def log(self, message: str) -> None:
        """Add a line to the log, after the date and time."""
        try:
            with self.log_path.open("a", encoding="utf-8") as log:
                log.write(f"{time.strftime('%Y-%m-%d %H:%M:%S')}  {message}\n")
        except OSError as error:
            raise files.write_error(self.log_path, error) from None


@dataclass(frozen=True)
class Study:
    """A plan, and the folder in which its work is kept."""

    plan: Plan
    folder: StudyFolder | RunFolder

    @classmethod
    def open(cls, path: Path) -> "Study":
        """Open the study in the folder `path`. A lone run opens as a study of one model, with no
        analyses."""
        if RunFolder(path).exists():
            return cls.of_one(Run.open(path))
        folder = StudyFolder(path)
        if not folder.exists():
            raise InputError(f"{path} is not the folder of a study or of a run")
        marker = folder.read_marker()
        with located(path / "study.json"), reading_stored():
            return cls(Plan.parse(upgraded_plan(marker.get("plan"))), folder)

    @classmethod
    def of_one(cls, run: Run) -> "Study":
        """Return a lone run as a study of one model, with no analyses."""
        with reading_stored():
            member = Member(name=run.config.data.label, config=run.config)
            return cls(Plan(title=member.name, members=(member,)), run.folder)

    def check_runs(self) -> None:
        """Refuse stored runs whose files are damaged, or whose pretrained model has changed."""
        for path in dict.fromkeys(self.run(member).folder.path for member in self.plan.members):
            RunFolder(path).check_files()
        for member in self.plan.models:
            if member.config.model.is_pretrained and not member.source:
                self.run(member).check_pretrained_files()

    @cached_property
    def score_tables(self) -> list[ScoreTable]:
        """Every table that the plan calls for, stored or not: those of the models, and then those
        of each reference once for each run that it stands beside. Several may be one file."""
        directory, answers = self.folder.path / "scores", self.folder.path / "answers"
        tables = []
        for experiment, member in self.plan.tests():
            evaluation = self.plan.evaluation(experiment, member)
            if isinstance(evaluation.analysis, ReadsTraining):
                continue
            model = TrainedModel(member.name, self.run(member), evaluation.analysis.snapshots)
            tables.append(ScoreTable(experiment, member, evaluation, model, directory))
        for experiment in self.plan.analyses:
            for member, reference, evaluation in self.plan.references_in(experiment, answers):
                tables.append(
                    ScoreTable(
                        experiment, member, evaluation, reference, directory, is_reference=True
                    )
                )
        return tables

    def model_scores(self, experiment: str | None = None) -> list[ScoreTable]:
        """Return the tables of the models, in one experiment or in all."""
        tables = (table for table in self.score_tables if experiment in (None, table.experiment))
        return [table for table in tables if not table.is_reference]

    def reference_scores(self, experiment: str | None = None) -> list[ScoreTable]:
        """Return the tables of the references, in one experiment or in all."""
        tables = (table for table in self.score_tables if experiment in (None, table.experiment))
        return [table for table in tables if table.is_reference]

    def damaged_scores(self) -> dict[Path, DamagedError]:
        damaged = {}
        for path, table in {table.path: table for table in self.score_tables}.items():
            try:
                if path.exists():
                    table.check_intact()
            except DamagedError as error:
                damaged[path] = error
        return damaged

    def refuse_damaged_scores(self) -> None:
        for error in self.damaged_scores().values():
            raise DamagedError(f"{error}. Run the study again, and it is computed afresh")

    def set_aside_damaged_scores(self) -> None:
        for path, error in self.damaged_scores().items():
            path.replace(aside := path.with_name(f"{path.name}.damaged"))
            warn(f"{error}. It is computed again, and kept as {aside.name}")

    def changed_code(self) -> list[str]:
        """Return the plug-ins whose code is not what the folder's work was done with."""
        old = Study.open(self.folder.path).plan.code if self.folder.exists() else {}
        return [key for key, value in self.plan.code.items() if old.get(key, value) != value]

    def copy_trained_runs(self) -> None:
        """Copy the runs that the study lists under `trained` into its folder."""
        for member in self.plan.members:
            if not member.source:
                continue
            source, target = RunFolder(member.source), self.run(member).folder
            if not target.path.exists():
                source.weights()  # so that a damaged run is never copied in
                source.check_files()
                files.copy_folder(source.path, target.path)
            if target.recorded_status().digest != source.recorded_status().digest:
                raise InputError(
                    f"trained.{member.name}: {target.path} has the same settings, but not the same "
                    "weights. A study holds one model for each: test it in a new folder"
                )

    def save_plan(self) -> None:
        self.folder.write_marker(plan=self.plan.model_dump(mode="json"))
        self.index().write(self.folder.path)

    def index(self) -> StudyIndex:
        def inside(path: Path) -> str:
            return path.relative_to(self.folder.path).as_posix()

        runs = [
            IndexedRun(
                member.full_name,
                member.config.seed,
                member.config.train.steps,
                has_goal=bool(member.config.train.stop_at),
                folder=inside(self.run(member).folder.path),
            )
            for member in self.plan.models
        ]
        of_references = sorted({inside(table.path) for table in self.reference_scores()})
        of_models = [
            IndexedScores(
                inside(table.path),
                inside(self.run(table.member).folder.path),
                table.prefix,
                table.evaluation.key,
                table.subject.key,
            )
            for table in self.model_scores()
        ]
        return StudyIndex(runs, of_models, of_references)

    def run(self, member: Member) -> Run:
        if isinstance(self.folder, RunFolder):
            return Run(member.config, self.folder)
        return Run(member.config, RunFolder(self.folder.path / "runs" / member.config.folder_name))

    def incomplete_warning(self) -> str:
        """Return a warning if the work is unfinished or the folder was copied in part."""
        paths = {table.path for table in self.score_tables}
        if not (lacking := sum(not path.exists() for path in paths)):
            return ""
        return f"{self.folder.path} is incomplete: {lacking} of {len(paths)} tests have no scores"
