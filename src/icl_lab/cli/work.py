"""The commands that train or look at a study, and what they print."""

import sys
from collections.abc import Sequence
from pathlib import Path

from icl_lab.cli.progress import bars, duration
from icl_lab.errors import UnavailableError, WorkError
from icl_lab.runs.run import Run
from icl_lab.studies.estimate import seconds_by_job
from icl_lab.studies.executor import execute, share_out
from icl_lab.studies.jobs import TrainJob, jobs_left
from icl_lab.studies.study import Study
from icl_lab.training.hardware import Hardware


def say(message: str) -> None:
    print(message, file=sys.stderr)


def run_study(study: Study, hardware: Hardware) -> None:
    study.folder.check_writable()
    study.check_models()
    with study.folder.held():
        study.save_plan()
        with bars() as observer:
            failures = execute(jobs_left(study), hardware, observer)
        report(study, hardware)
    if failures:
        lines = [f"  {label}: {cause}" for label, cause in failures.items()]
        raise WorkError("\n".join(["the report lacks what failed:", *lines]))


def train_one(run: Run, hardware: Hardware) -> None:
    Study.of_one(run).check_models()
    with bars() as observer:
        run.train(hardware, lambda step: observer.running({}, step / run.config.train.steps))
    if run.config.train.keep == "best":
        say(f"Kept step {run.folder.recorded_status().kept_step}, of least validation loss")
    for row in run.final_metrics().itertuples():
        interval = f"95% interval {row.ci_low:.3f} to {row.ci_high:.3f}"
        say(f"{row.metric} on {row.on}: {row.value:.3f} ({interval})")
    if shortfall := run.shortfall():
        say(f"This model never learned its training tasks: {shortfall}")
    say(f"Trained: {run.folder.path}")


def report(study: Study, hardware: Hardware) -> None:
    from icl_lab.report.write import write_report  # the other commands do without matplotlib

    say("Drawing the report")
    say(f"Report: {write_report(study, hardware.threads)}")


def preview(study: Study, hardware: Hardware, source: Path) -> None:
    study.folder.check_writable()
    try:
        study.check_models()
    except UnavailableError as error:
        say(f"Not checked, and costed as ByT5-base: {error}")
    jobs = jobs_left(study)
    workers, each = share_out(jobs, hardware)
    seconds = seconds_by_job(jobs, each)
    timed = zip(jobs, seconds, strict=True)
    training = {job.config.id: time for job, time in timed if isinstance(job, TrainJob)}
    rows = [["run", "seed", "data", "model", "steps", "time left"]]
    for member in study.plan.members:
        config = member.config
        left = duration(training[config.id]) if config.id in training else "done"
        cells = member.name, config.seed, config.data.label, config.model.label, config.train.steps
        rows.append([*map(str, cells), left])
    print(f"From {source}\n")
    _print_columns(rows)
    tests = len(jobs) - len(training)
    print(
        f"\n{len(training)} runs to train and {tests} tests of a run or a reference to do."
        f"\nEstimated time: roughly {duration(max([sum(seconds) / workers, *seconds]))} "
        f"on {hardware.device}, as {workers} × {each.threads} (processes × threads)."
    )


def show_status(study: Study) -> None:
    rows = [["run", "seed", "state", "step", "folder", ""]]
    for member in study.plan.members:
        folder, config = study.run(member).folder, member.config
        status = folder.status()
        step = f"{status.step}/{config.train.steps}"
        rows.append(
            [member.name, str(config.seed), status.state, step, str(folder.path), status.error]
        )
    _print_columns(rows)
    if scored := [study.scores(*test).path.exists() for test in study.plan.tests()]:
        print(f"\nAnalyses of a run scored: {sum(scored)} of {len(scored)}")
    if paths := {s.path for name in study.plan.analyses for _, s in study.reference_scores(name)}:
        print(f"References scored: {sum(path.exists() for path in paths)} of {len(paths)}")


def _print_columns(rows: Sequence[Sequence[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        print("  ".join(map(str.ljust, row, widths)).rstrip())
