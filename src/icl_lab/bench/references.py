"""The Bayes references of the study `blended/demo`, against the plain way of computing them."""

import tempfile
import time
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from icl_lab.bench.plain_bayes import computing_plainly
from icl_lab.bench.rows import Row, lower
from icl_lab.bench.timings import afresh
from icl_lab.core.suites import THE_THREE
from icl_lab.errors import WorkError
from icl_lab.papers import study_file
from icl_lab.store import files
from icl_lab.studies.jobs import Job, ReferenceJob, jobs_left
from icl_lab.studies.lanes import Lane, perform
from icl_lab.studies.study import Study, StudyFolder
from icl_lab.studies.study_file import read_study
from icl_lab.training.hardware import Hardware

# All of them would take minutes. These analyses are the costliest, and each keeps some of its
# suites, with one whole batch of contexts.
ANALYSES = ("seen", "noise-s1", "length-s1")
SAMPLE: dict[str, object] = {
    "analyses.*.reference_contexts": 25,
    "analyses.seen.families": ["LC"],
    "analyses.noise-s1.families": ["CC"],
    "analyses.noise-s1.flips": [0.2],
    "analyses.length-s1.families": ["CC"],
    "analyses.length-s1.lengths": [2, 16],
}


def rows(hardware: Hardware) -> Iterator[Row]:
    yield afresh(compare, replace(hardware, device="cpu", threads=1))


def compare(hardware: Hardware) -> Row:
    """Each turn of a worker is taken both ways, one right after the other."""
    plain, ours, gap = 0.0, 0.0, 0.0
    with tempfile.TemporaryDirectory() as out:
        waiting = sampled_jobs(Path(out))
        assert waiting, f"the demo has none of {ANALYSES}"
        while turn := Lane(hardware, 1).next_turn(waiting):
            waiting = [job for job in waiting if job not in turn]
            with computing_plainly():
                plain += sum(_seconds([job], hardware) for job in turn)
            plain_accuracies = [_accuracy(job) for job in turn]
            ours += _seconds(turn, hardware)
            for job, accuracy in zip(turn, plain_accuracies, strict=True):
                gap = max(gap, abs(_accuracy(job) - accuracy))
    note = f"against the plain way, on a sample; accuracies differ by at most {gap:.4f}"
    return lower("the Bayes references of the demo", plain, ours, "s", note)


def sampled_jobs(out: Path) -> list[Job]:
    plan = read_study(study_file("blended", "demo"), SAMPLE)
    return [
        job
        for job in jobs_left(Study(plan, StudyFolder(out)))
        if isinstance(job, ReferenceJob)
        and job.scores.reference.kind in THE_THREE
        and job.label.startswith(ANALYSES)
    ]


def _seconds(turn: list[Job], hardware: Hardware) -> float:
    start = time.perf_counter()
    if error := "".join(perform(turn, hardware)):
        raise WorkError(error)
    return time.perf_counter() - start


def _accuracy(job: Job) -> float:
    assert isinstance(job, ReferenceJob)
    return float(files.read_table(job.scores.path)["accuracy"].mean())
