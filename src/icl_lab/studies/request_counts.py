"""How many requests a study would send to served models. Counting them sends none."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from icl_lab.core.answers import Answers
from icl_lab.references.external import OPENAI, is_language_model
from icl_lab.references.served import ServedModel
from icl_lab.studies.jobs import Job, ScoreJob
from icl_lab.studies.subjects import External


@dataclass(frozen=True)
class _Counter:
    """Stands in for a served model, and collects the requests that it would send. Its answers are
    blank, and their scores are dropped."""

    model: ServedModel
    unsent: set[Path]

    def predict(self, *inputs: Tensor) -> Answers:
        self.unsent.update(self.model.unanswered(self.model.requests(*inputs)))
        wording, queries = self.model.wording, inputs[-1]
        if not wording.labels:
            return Answers(torch.zeros(queries.shape[:2], dtype=torch.float64))
        even = torch.zeros(*queries.shape[:2], len(wording.labels), dtype=torch.float64)
        return Answers.from_logits(wording.logits(even))


def asks_language_model(job: Job) -> bool:
    subject = job.table.subject if isinstance(job, ScoreJob) else None
    return isinstance(subject, External) and is_language_model(subject.name)


def requests_left(jobs: Sequence[Job]) -> dict[str, int]:
    """Count, by server, the different requests that have no answer on disk yet."""
    unsent: dict[str, set[Path]] = {}
    for table in (job.table for job in jobs if isinstance(job, ScoreJob)):
        if isinstance(table.subject, External) and table.subject.name.startswith(OPENAI):
            model = table.subject.predictor()
            assert isinstance(model, ServedModel)
            counter = _Counter(model, unsent.setdefault(model.server.host, set()))
            table.evaluation.score_with(counter)
    return {host: len(paths) for host, paths in unsent.items()}
