"""What `--dry-run` prints."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from icl_lab.api.time_left import duration
from icl_lab.cli.columns import print_columns
from icl_lab.errors import UnavailableError, warn
from icl_lab.papers import own_or_packaged
from icl_lab.runs.run import Run
from icl_lab.runs.run_file import read_run_file
from icl_lab.statistics.rules import LOOKS
from icl_lab.store.migrations.studies import Migration
from icl_lab.store.run_folder import RunFolder
from icl_lab.studies.cautions import cautions
from icl_lab.studies.executor import share_out
from icl_lab.studies.jobs import TrainJob, jobs_left
from icl_lab.studies.last_checks import check_work_left
from icl_lab.studies.request_counts import asks_language_model, requests_left
from icl_lab.studies.seeds import Seeds, check_seeds_named, with_most_seeds, with_seeds_due
from icl_lab.studies.study import Study, StudyFolder
from icl_lab.studies.study_file import read_study
from icl_lab.studies.time_estimate import seconds_by_job
from icl_lab.training.hardware import Hardware

NOWHERE = Path("<none>")  # a dry run only reads, and finds nothing there
Values = Mapping[str, Any]


def preview_study(
    file: Path,
    out: Path | None,
    values: Values,
    seeds: Seeds,
    device: str,
    threads: int | None,
) -> None:
    """Print a study's runs and the time that is left, without doing any work."""
    file = own_or_packaged(file)
    study = Migration.of(Study(read_study(file, values, seeds), StudyFolder(out or NOWHERE))).study
    check_seeds_named(study, seeds)
    study, hardware = with_seeds_due(study), Hardware.choose(device, threads)
    _preview(study, hardware, file)
    if study.plan.adds_seeds:
        most = with_most_seeds(study)
        jobs = jobs_left(most)
        workers, each = share_out(most, hardware)
        print(
            "That is the least that --seeds auto will take. If no open claim is decided before "
            f"{LOOKS[-1].seeds} seeds, it takes the most: "
            f"{sum(isinstance(job, TrainJob) for job in jobs)} runs to train, and roughly "
            f"{_wall_time(seconds_by_job(jobs, each), workers)}."
        )


def preview_run(
    file: Path, out: Path | None, values: Values, device: str, threads: int | None
) -> None:
    """Print a run's size and the time that is left, without training it."""
    run = Run(read_run_file(file, values), RunFolder(out or NOWHERE))
    study = Migration.of(Study.of_one(run)).study
    study.run(study.plan.members[0]).check_folder()
    _preview(study, run.config.standalone_hardware(device, threads), file)


def _preview(study: Study, hardware: Hardware, source: Path) -> None:
    study.folder.check_writable()
    try:
        check_work_left(study)
    except UnavailableError as error:
        print(f"Not checked, and only roughly costed: {error}", file=sys.stderr)
    for caution in cautions(study):
        warn(caution)
    jobs = jobs_left(study)
    workers, each = share_out(study, hardware)
    seconds = seconds_by_job(jobs, each)
    timed = zip(jobs, seconds, strict=True)
    training = {job.config.id: time for job, time in timed if isinstance(job, TrainJob)}
    rows = [["run", "seed", "data", "model", "parameters", "state size", "steps", "time left"]]
    for member in study.plan.models:
        config = member.config
        left = duration(training[config.id]) if config.id in training else "done"
        sizes = ["-" if size is None else f"{size:,}" for size in config.sizes()]
        cells = member.full_name, config.seed, config.data.label, config.model.label
        steps = "up to " * bool(config.train.stop_at) + str(config.train.steps)
        rows.append([*map(str, cells), *sizes, steps, left])
    print(f"From {source}\n")
    print_columns(rows)
    tests = len(jobs) - len(training)
    print(
        f"\n{len(training)} runs to train and {tests} tests of a run or a reference to do."
        f"\nEstimated time: roughly {_wall_time(seconds, workers)} "
        f"on {hardware.device}, as {workers} × {each.threads} (processes × threads)."
    )
    if any(map(asks_language_model, jobs)):
        print("That time leaves out the language models.")
    for host, count in requests_left(jobs).items():
        print(f"{count} requests to send to {host}.")


def _wall_time(seconds_of_jobs: Sequence[float], workers: int) -> str:
    return duration(max([sum(seconds_of_jobs) / workers, *seconds_of_jobs]))
