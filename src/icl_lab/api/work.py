"""Sampling, training, loading and running a study."""

from collections.abc import Collection, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import torch

from icl_lab.api.displays import OVERALL, Bar, in_notebook, open_display, print_result
from icl_lab.api.progress import Progress
from icl_lab.api.results import Results
from icl_lab.config.files import Source
from icl_lab.config.overrides import flatten
from icl_lab.core.prompts import Points, concatenate
from icl_lab.core.public_form import public_prompts
from icl_lab.errors import InputError, WorkError, naming_lack_of_memory, unknown, warn
from icl_lab.papers import own_or_packaged
from icl_lab.report.text import count
from icl_lab.runs.code_changes import refuse_change, what_changed
from icl_lab.runs.predictors import open_predictor
from icl_lab.runs.public_predictor import LoadedPredictor
from icl_lab.runs.run import Run
from icl_lab.runs.run_file import read_run_file
from icl_lab.store.locating import run_file_of
from icl_lab.store.migrations.studies import Migration, rename_scores
from icl_lab.store.run_folder import RunFolder
from icl_lab.studies.best_over import DIVERGED, check_validations_alike, unchosen_members
from icl_lab.studies.cautions import cautions
from icl_lab.studies.executor import Executor, Local
from icl_lab.studies.jobs import TrainJob, jobs_left
from icl_lab.studies.last_checks import check_work_left
from icl_lab.studies.outdated import set_aside_outdated
from icl_lab.studies.seeds import Seeds, check_seeds_named, with_next_look
from icl_lab.studies.slurm.executor import Slurm
from icl_lab.studies.study import Study, StudyFolder
from icl_lab.studies.study_file import SLURM, read_study
from icl_lab.studies.summaries import Summaries
from icl_lab.training.distributed import launched_size, process_group
from icl_lab.training.hardware import Hardware

if TYPE_CHECKING:
    from icl_lab.report.stamp import Report


def sample(run: Source, count: int, *, seed: int | None = None, step: int = 1) -> Points:
    """Return the `count` prompts that a run trains on from `step` on.

    `run` is a run file, its keys, a run's folder or "trained:NAME".
    """
    if count < 1 or step < 1:
        raise InputError(f"count and step are at least 1, not {count} and {step}")
    source = run if isinstance(run, Mapping) else run_file_of(Path(run))
    config = read_run_file(source, {} if seed is None else {"seed": seed})
    config.data.check()
    steps = range(step, step - (-count // config.train.batch_size))
    batches = [config.batch_at(number) for number in steps]
    if len({batch.context_length for batch in batches}) > 1:
        raise InputError("these prompts differ in length, by points_ramp: ask for fewer")
    return public_prompts(concatenate(batches).rows(slice(count)))


def load(name: str | Path, *, kind: str | None = None, device: str = "cpu") -> LoadedPredictor:
    """Load a predictor by any name that `icl predict` takes: a run's folder, "bayes:run.yaml",
    "knn", "hf:MODEL", ...

    `kind` names the kind of prompt, for a predictor that takes several and would otherwise guess.
    `device` is where a network computes. Its answers are on the CPU.
    """
    return LoadedPredictor(open_predictor(str(name), device=device).for_kind(kind))


@torch.inference_mode(False)  # which turns gradients on, whatever the caller has set
@naming_lack_of_memory()
def train(
    run: Source,
    out: str | Path,
    *,
    set: Mapping[str, Any] | None = None,
    threads: int | None = None,
    device: str = "auto",
    quiet: bool = False,
) -> LoadedPredictor:
    """Train one model into the folder `out`, or go on from where it stands."""
    migration = Migration.of(Study.of_one(Run(read_run_file(run, set), RunFolder(Path(out)))))
    alone = migration.study
    lone_run, offered = alone.run(alone.plan.members[0]), Hardware.choose(device, threads)
    if not lone_run.config.has_model:
        raise InputError("`model: none` leaves nothing to train: it is for a study's references")
    lone_run.check_folder()
    alone.check_runs()
    if lone_run.folder.config_path.exists():
        refuse_change(lone_run, what_changed(Run.open(lone_run.folder.path)))
    check_work_left(alone)
    for caution in cautions(alone):
        warn(caution)
    job = TrainJob(f"train {Path(out).name}", lone_run)
    hardware = lone_run.config.standalone_hardware(device, threads)
    with (
        hardware.leaving_callers_gpu(),
        process_group(hardware) as (group, own),
        open_display(quiet or not group.is_leader) as display,
    ):
        progress = Progress(display, log=display.detail)
        if group.is_leader:
            migration.save()
        if hardware != offered and not lone_run.folder.exists():
            display.say("A run this small takes one core. --threads gives it more")
        progress.log_validations(job)  # so that it knows where a resumed run stands
        lone_run.train(own, lambda _: progress.running([job], []), group=group)
        progress.log_validations(job)
    with open_display(quiet or not group.is_leader) as display:
        for line in lone_run.summary():
            display.say(line)
        display.say(f"Trained: {out}")
    predictor = load(out)
    torch.set_num_threads(offered.threads)  # for what the caller computes next
    return predictor


@torch.inference_mode(False)
def run(
    study: Source,
    out: str | Path,
    *,
    set: Mapping[str, Any] | None = None,
    seeds: Seeds = None,
    threads: int | None = None,
    device: str = "auto",
    executor: str = "local",
    quiet: bool = False,
) -> Results:
    """Train a study's models, test them and write the report, or go on from where `out` stands.

    `study` is a study file, its keys, or a packaged one such as "blended/demo". `seeds="auto"` adds
    seeds until its claims are decided. If a job fails the others go on, and WorkError is raised
    after the report is written.
    """
    source = study if isinstance(study, Mapping) else own_or_packaged(Path(study))
    folder = StudyFolder(Path(out))
    migration = Migration.of(Study(read_study(source, set, seeds), folder))
    planned = migration.study
    chosen = _executor(executor, planned, set or {}, device, threads)
    planned.folder.check_writable()
    check_seeds_named(planned, seeds)
    planned.check_runs()
    check_validations_alike(planned)
    check_work_left(planned)
    for caution in (early_cautions := cautions(planned, may_grow=planned.plan.adds_seeds)):
        warn(caution)
    with folder.locked(), open_display(quiet) as display:
        shown = Progress(display, folder.log)
        migration.save()
        for what in planned.changed_code():
            shown.say(f"The {what} has changed, so work that rests on it is done afresh")
        _prepare(planned, shown)
        if work := _work_left(planned):
            shown.say(f"{work}. Log: {folder.log_path}")
        failures, summaries = chosen.execute(planned, shown), Summaries()
        while grown := with_next_look(planned, summaries):
            added = len(grown.plan.models) - len(planned.plan.models)
            shown.say(f"Some claims are still open, so {added} more models are added")
            rename_scores(grown)
            _prepare(grown, shown, checked={member.label for member in planned.plan.members})
            planned, failures = grown, chosen.execute(grown, shown)
        display.draw(Bar(OVERALL, 1, "drawing the report"), [])
        report = _report(planned, chosen.local_threads, summaries, shown)
    for caution in report.cautions + (report.empty_line_causes if planned.plan.paper else []):
        if caution not in early_cautions:
            warn(caution)
    # A notebook shows the `Results` themselves.
    if report.at_a_glance and not quiet and not in_notebook():
        print_result(f"\n{report.at_a_glance}")
    for member in unchosen_members(planned):  # that a rate is too high is a finding of its sweep
        if failures.get(f"train {member.label}", "").startswith(DIVERGED):
            del failures[f"train {member.label}"]
    if failures:
        lines = [f"  {label}: {cause}" for label, cause in failures.items()]
        raise WorkError("\n".join(["the report lacks what failed:", *lines]))
    if report.empty_line_causes and not planned.plan.paper:
        advice = "Mend its `where` and run again; the runs and scores are kept"
        raise InputError("\n".join([*report.empty_line_causes, advice]))
    return Results(out)


def _prepare(study: Study, shown: Progress, checked: Collection[str] = ()) -> None:
    """Store the plan, and leave in the folder no work that is damaged or outdated. The work of the
    members with the labels `checked` is known to be current."""
    study.save_plan()
    study.copy_trained_runs()
    study.set_aside_damaged_scores()
    for message in set_aside_outdated(study, checked):
        shown.say(message)


def _report(study: Study, cores: int, summaries: Summaries, shown: Progress) -> "Report":
    """Write the study's report, unless it is current."""
    from icl_lab.report.stamp import PAGE, current_report, stamp  # matplotlib is slow to load

    if not (report := current_report(study.folder.path)):
        from icl_lab.report.write import write_report

        stamp(study.folder.path, report := write_report(study, cores, summaries))
    shown.say(f"Report: {study.folder.path / PAGE}")
    return report


def _work_left(study: Study) -> str:
    """Return a phrase such as "2 models to train and 6 tests to score", or nothing."""
    jobs = jobs_left(study)
    runs = sum(isinstance(job, TrainJob) for job in jobs)
    parts = (runs, "model", "train"), (len(jobs) - runs, "test", "score")
    return " and ".join(f"{count([n], thing)} to {verb}" for n, thing, verb in parts if n)


def _executor(
    name: str, study: Study, overrides: Mapping[str, Any], device: str, threads: int | None
) -> Executor:
    if launched_size() > 1:
        raise InputError("torchrun is for `icl train`: a study shares out its own jobs")
    if name.casefold() == "slurm":
        return Slurm.choose(study, device, threads)
    if name.casefold() != "local":
        raise unknown("executor", name, ["local", "slurm"])
    if any(key.casefold().startswith(SLURM) for key in flatten(overrides)):
        raise InputError("the `slurm` keys would have no effect without --executor slurm")
    return Local(Hardware.choose(device, threads))
