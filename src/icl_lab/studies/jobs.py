"""The work that a study has left, as jobs that any process can run from the folder alone."""

from dataclasses import dataclass

from icl_lab.config.settings import digest
from icl_lab.runs.config import RunConfig
from icl_lab.runs.run import Run
from icl_lab.studies.study import ReferenceScores, Scores, Study
from icl_lab.training.hardware import Hardware


@dataclass(frozen=True)
class TrainJob:
    label: str
    run: Run

    @property
    def config(self) -> RunConfig:
        return self.run.config

    @property
    def cost(self) -> float:
        return self.run.config.step_cost * self.run.config.train.steps

    def is_ready(self) -> bool:
        return True

    def is_done(self) -> bool:
        return self.run.folder.recorded_status().state == "done"

    def progress(self) -> float:
        return self.run.folder.recorded_status().step / self.run.config.train.steps

    def perform(self, hardware: Hardware) -> None:
        self.run.train(hardware)


@dataclass(frozen=True)
class ScoreJob:
    label: str
    scores: Scores

    @property
    def config(self) -> RunConfig:
        return self.scores.run.config

    @property
    def cost(self) -> float:
        analysis = self.scores.analysis
        return analysis.cost(self.config) * analysis.snapshot_count(self.config)

    def is_ready(self) -> bool:
        return self.scores.run.folder.recorded_status().state == "done"

    def is_done(self) -> bool:
        return self.scores.path.exists()

    def progress(self) -> None:
        """Unknown until it ends."""

    def perform(self, hardware: Hardware) -> None:
        hardware.activate()
        self.scores.compute(hardware.device)


@dataclass(frozen=True)
class ReferenceJob:
    label: str
    scores: ReferenceScores

    @property
    def config(self) -> RunConfig:
        return self.scores.config

    @property
    def cost(self) -> float:
        return self.scores.analysis.reference_cost(self.scores.reference, self.config)

    def is_ready(self) -> bool:
        return True

    def is_done(self) -> bool:
        return self.scores.path.exists()

    def progress(self) -> None:
        """Unknown until it ends."""

    def perform(self, hardware: Hardware) -> None:
        hardware.activate()
        self.scores.compute(hardware.device)


Job = TrainJob | ScoreJob | ReferenceJob


def has_network(job: Job) -> bool:
    """Such a job takes an accelerator if there is one. The others take the CPU."""
    return not isinstance(job, ReferenceJob) or job.scores.reference.is_network


def jobs_left(study: Study) -> list[Job]:
    """Training comes first, and the longest job first, so that the cores finish together.
    Members with the same config share their jobs."""
    training: dict[str, Job] = {}
    for member in study.plan.models:
        if not member.source:
            job: Job = TrainJob(f"train {member.label}", study.run(member))
            training.setdefault(member.config.id, job)

    scoring: dict[str, Job] = {}
    for experiment, member in study.plan.tests():
        scores = study.scores(experiment, member)
        job = ScoreJob(f"{experiment} of {member.label}", scores)
        scoring.setdefault(digest([member.config.id, scores.analysis.key(member.config)]), job)
    for experiment in study.plan.analyses:
        for member, stored in study.reference_scores(experiment):
            label = f"{experiment} of {stored.reference.name}, for {member.name}"
            scoring.setdefault(stored.path.name, ReferenceJob(label, stored))
    # Only then are they costed, which for a pretrained model takes its files.
    left = ([job for job in jobs.values() if not job.is_done()] for jobs in (training, scoring))
    return [job for jobs in left for job in sorted(jobs, key=lambda job: -job.cost)]
