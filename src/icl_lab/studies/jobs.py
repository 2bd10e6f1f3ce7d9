"""The work that a study has left, as jobs that any process can run from the folder alone."""

from dataclasses import dataclass

from icl_lab.runs.config import RunConfig
from icl_lab.runs.run import Run
from icl_lab.studies.score_table import ScoreTable
from icl_lab.studies.scoring import compute_scores
from icl_lab.studies.study import Study
from icl_lab.studies.subjects import TrainedModel
from icl_lab.training.hardware import Hardware


@dataclass(frozen=True)
class TrainJob:
    """Trains one model, from wherever its folder stands."""

    label: str
    run: Run

    uses_network = True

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
    """Has a model or a reference take one test."""

    label: str
    table: ScoreTable

    @property
    def config(self) -> RunConfig:
        return self.table.member.config

    @property
    def uses_network(self) -> bool:
        """Whether the job computes with a network, and so takes an accelerator if there is one."""
        return self.table.subject.network_config is not None

    @property
    def cost(self) -> float:
        return self.table.evaluation.cost(self.table.subject)

    def is_ready(self) -> bool:
        model = self.table.subject
        return (
            not isinstance(model, TrainedModel)
            or model.run.folder.recorded_status().state == "done"
        )

    def is_done(self) -> bool:
        return self.table.exists()

    def progress(self) -> None:
        """Return None, since the progress of scoring is not known until it ends."""

    def perform(self, hardware: Hardware) -> None:
        hardware.activate()
        compute_scores(self.table, hardware.device)


Job = TrainJob | ScoreJob


def jobs_left(study: Study) -> list[Job]:
    """Return the jobs that are not done: training first, and the longest first, so that the cores
    finish together. Members with the same config share their jobs."""
    training: dict[str, Job] = {}
    for member in study.plan.models:
        if not member.source:
            job = TrainJob(f"train {member.label}", study.run(member))
            training.setdefault(member.config.id, job)

    scoring: dict[str, Job] = {}
    for table in study.score_tables:
        member = table.member
        whose = f"{table.subject.name}, for {member.name}" if table.is_reference else member.label
        scoring.setdefault(table.path.name, ScoreJob(f"{table.experiment} of {whose}", table))
    # Only then are they costed, which for a pretrained model takes its files.
    left = ([job for job in jobs.values() if not job.is_done()] for jobs in (training, scoring))
    return [job for jobs in left for job in sorted(jobs, key=lambda job: -job.cost)]
