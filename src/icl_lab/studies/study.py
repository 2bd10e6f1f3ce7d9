"""A plan in its folder: where each run and each table of scores lies."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path

import pandas as pd
from torch import Tensor

from icl_lab.analyses.base import Analysis
from icl_lab.analyses.references import OUTSIDE, VERSION, Reference
from icl_lab.config.settings import digest
from icl_lab.core import fingerprints
from icl_lab.errors import DamagedError, InputError, located, warn
from icl_lab.models.wording import TextPredictor
from icl_lab.plugins.registry import MIXER, MODEL, PREDICTOR, reading_stored
from icl_lab.references.external import OPENAI, OwnPredictor, external_code
from icl_lab.references.server import BASE_URL
from icl_lab.runs.config import RunConfig
from icl_lab.runs.run import Run
from icl_lab.store import files
from icl_lab.store.folder import Folder
from icl_lab.store.migrations.mends import MENDS
from icl_lab.store.migrations.settings import upgraded_plan
from icl_lab.store.run_folder import RunFolder
from icl_lab.store.scores import Record, check_scores, write_scores
from icl_lab.studies.plan import Member, Plan


class StudyFolder(Folder):
    kind = "study"


@dataclass(frozen=True)
class Scores:
    """What one analysis finds for one run."""

    analysis: Analysis
    run: Run
    directory: Path

    @property
    def path(self) -> Path:
        """The name changes with all that decides the scores, so that none are ever stale."""
        weights = self.run.folder.recorded_status().digest
        key = digest([weights, self.run.config.id, self.analysis.key(self.run.config)])
        name = f"{self.analysis.kind}-{key}-v{self.analysis.version}.csv"
        return files.plain_or_compressed(self.directory / name)

    @property
    def config(self) -> RunConfig:
        return self.run.config

    @property
    def uses_network(self) -> bool:
        return True

    @property
    def is_cheap(self) -> bool:
        """Whether a few contexts can be scored again in a moment."""
        folder = self.run.folder
        steps = folder.kept_steps() if self.analysis.tested_steps else [None]
        return all(map(folder.has_weights, steps)) and not self.config.model.is_pretrained

    def table(self, analysis: Analysis, device: str = "cpu") -> pd.DataFrame:
        return analysis.score_run(self.run, device)

    def record(self, prompts: Tensor) -> Record:
        return Record(prompts, len(MENDS), self.config.id)

    def compute(self, device: str) -> None:
        _compute(self, device)


@dataclass(frozen=True)
class ReferenceScores:
    """What one analysis finds for a reference. Runs that have it in common share the file."""

    analysis: Analysis
    reference: Reference
    config: RunConfig
    directory: Path

    @property
    def path(self) -> Path:
        analysis, reference = self.analysis, self.reference
        key = [
            reference.name,
            reference.knowledge(self.config),
            analysis.reference_key(self.config),
        ]
        code = self.config.code.items()
        key += [value for what, value in code if not what.startswith((MODEL, MIXER))]
        key += [
            value
            for what, value in analysis.code.items()
            if what == f"{PREDICTOR} {reference.name}"
        ]
        name = f"{analysis.kind}-{reference.kind}-{digest(key)}-v{analysis.version}.{VERSION}.csv"
        return files.plain_or_compressed(self.directory / name)

    def placed(self, device: str = "cpu") -> Reference:
        """The reference, told where it computes and where a served model's answers are kept."""
        name, template = self.reference.written, self.reference.template
        # A job on another machine has that machine's environment.
        if (
            name.startswith(OPENAI)
            and external_code(name, template).items() - self.analysis.code.items()
        ):
            raise InputError(f"{BASE_URL} is not what it was when the study was started")
        return replace(self.reference, device=device, answers=self.directory.with_name("answers"))

    def check(self) -> None:
        """That it can be loaded, and that a language model can read a training prompt."""
        predictor = self.placed().build(self.config)
        prompts = next(self.config.data.validation_batches(2))
        if isinstance(predictor, TextPredictor):
            predictor.check_prompt(*prompts.inputs)
            predictor.check()
        elif isinstance(predictor, OwnPredictor) and prompts.context_length:
            predictor.check_steady(*prompts.inputs[:-1])

    @property
    def uses_network(self) -> bool:
        return self.reference.is_network

    @property
    def is_cheap(self) -> bool:
        return not self.analysis.is_costly(self.reference, self.config)

    def table(self, analysis: Analysis, device: str = "cpu") -> pd.DataFrame:
        return analysis.score_reference(self.placed(device), self.config)

    def record(self, prompts: Tensor) -> Record:
        return Record(prompts, len(MENDS), "")

    def compute(self, device: str = "cpu") -> None:
        _compute(self, device)


AnyScores = Scores | ReferenceScores


def fingerprint_of_test(scores: AnyScores) -> Tensor:
    return fingerprints.of_prompts(scores.analysis.first_batches(scores.config.data))


def _compute(scores: AnyScores, device: str) -> None:
    table = scores.table(scores.analysis, device)
    write_scores(scores.path, table, scores.record(fingerprint_of_test(scores)))


@dataclass(frozen=True)
class Study:
    plan: Plan
    folder: StudyFolder | RunFolder

    @classmethod
    def open(cls, path: Path) -> "Study":
        """What `path` holds. A lone run opens as a study of one model, with no analyses."""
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
        with reading_stored():
            member = Member(name=run.config.data.label, config=run.config)
            return cls(Plan(title=member.name, members=(member,)), run.folder)

    def check_runs(self) -> None:
        for path in dict.fromkeys(self.run(member).folder.path for member in self.plan.members):
            RunFolder(path).check_files()
        for member in self.plan.models:
            if member.config.model.is_pretrained and not member.source:
                self.run(member).check_pretrained_files()

    def score_files(self) -> list[AnyScores]:
        """Those of every model, and of every reference once for each run that it stands beside."""
        references = (one for name in self.plan.analyses for _, one in self.reference_scores(name))
        return [*(self.scores(*test) for test in self.plan.tests()), *references]

    def damaged_scores(self) -> dict[Path, DamagedError]:
        damaged = {}
        for path, analysis in {one.path: one.analysis for one in self.score_files()}.items():
            try:
                if path.exists():
                    check_scores(path, analysis.kind, analysis.contexts)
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

    def check_models(self) -> None:
        """The last checks before work. Finished work needs no pretrained model's files."""
        # One seed stands for all those of a run that have work left.
        untrained = {
            member.name: member
            for member in self.plan.models
            if self.run(member).folder.recorded_status().state != "done" and not member.source
        }
        for name, member in untrained.items():
            with located(f"run {name}"):
                member.config.check_model()
                self.run(member).check_parent()
        unscored = {
            (experiment, member.name): member
            for experiment, member in self.plan.tests()
            if not self.scores(experiment, member).path.exists()
        }
        for (experiment, name), member in unscored.items():
            with located(f"analyses.{experiment}: run {name}"):
                self.plan.analysis_for(experiment, member).check_model(member.config)
        for experiment in self.plan.analyses:
            for _, scores in self.reference_scores(experiment):
                if scores.reference.kind == OUTSIDE and not scores.path.exists():
                    with located(f"analyses.{experiment}: references"):
                        scores.check()

    def changed_code(self) -> list[str]:
        """The plug-ins whose code is not what the folder's work was done with."""
        old = Study.open(self.folder.path).plan.code if self.folder.exists() else {}
        return [key for key, value in self.plan.code.items() if old.get(key, value) != value]

    def take_in_trained_runs(self) -> None:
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

    def run(self, member: Member) -> Run:
        if isinstance(self.folder, RunFolder):
            return Run(member.config, self.folder)
        return Run(member.config, RunFolder(self.folder.path / "runs" / member.config.folder_name))

    def scores(self, experiment: str, member: Member) -> Scores:
        analysis = self.plan.analysis_for(experiment, member)
        return Scores(analysis, self.run(member), self.folder.path / "scores")

    def reference_paths(self) -> set[Path]:
        return {s.path for name in self.plan.analyses for _, s in self.reference_scores(name)}

    def incompleteness(self) -> str:
        """What to warn of, where the work is unfinished or the folder was copied in part."""
        paths = self.reference_paths() | {self.scores(*test).path for test in self.plan.tests()}
        if not (lacking := sum(not path.exists() for path in paths)):
            return ""
        return f"{self.folder.path} is incomplete: {lacking} of {len(paths)} tests have no scores"

    def reference_scores(self, experiment: str) -> Iterator[tuple[Member, ReferenceScores]]:
        for member, reference, analysis in self.plan.references_in(experiment):
            directory = self.folder.path / "scores"
            yield member, ReferenceScores(analysis, reference, member.config, directory)
