"""The work that a study has left, as jobs that any process can run from the folder alone."""

from dataclasses import dataclass

from icl_lab.config.settings import digest
from icl_lab.runs.run import Run
from icl_lab.studies.study import Scores, Study
from icl_lab.training.hardware import Hardware


@dataclass(frozen=True)
class TrainJob:
    label: str
    run: Run

    @property
    def cost(self) -> float:
        return self.run.config.step_cost * self.run.config.train.steps

    def is_ready(self) -> bool:
        return True

    def progress(self) -> float:
        return self.run.folder.recorded_status().step / self.run.config.train.steps

    def perform(self, hardware: Hardware) -> None:
        self.run.train(hardware)


@dataclass(frozen=True)
class ScoreJob:
    label: str
    scores: Scores

    @property
    def run(self) -> Run:
        return self.scores.run

    @property
    def cost(self) -> float:
        return self.scores.analysis.cost(self.run.config)

    def is_ready(self) -> bool:
        return self.run.folder.recorded_status().state == "done"

    def progress(self) -> None:
        """Unknown until it ends."""

    def perform(self, hardware: Hardware) -> None:
        hardware.activate()
        self.scores.compute(hardware.device)


Job = TrainJob | ScoreJob


def jobs_left(study: Study) -> list[Job]:
    """Training comes first, and the longest job first, so that the cores finish together.
    Members with the same config share their jobs."""
    training: dict[str, Job] = {}
    for member in study.plan.members:
        run = study.run(member)
        if run.folder.recorded_status().state != "done":
            training.setdefault(run.config.id, TrainJob(f"train {member.label}", run))

    scoring: dict[str, Job] = {}
    for experiment, member in study.plan.tests():
        scores = study.scores(experiment, member)
        if not scores.path.exists():
            job = ScoreJob(f"{experiment} of {member.label}", scores)
            scoring.setdefault(digest([member.config.id, scores.analysis.key(member.config)]), job)
    return [
        job
        for jobs in (training, scoring)
        for job in sorted(jobs.values(), key=lambda job: -job.cost)
    ]
