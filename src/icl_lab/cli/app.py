"""The `icl` command. Each command imports what it needs, so that `--help` never loads torch."""

import sys
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from icl_lab.errors import InputError, WorkError

app = typer.Typer(
    help="Controlled experiments on in-context learning.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

RunFile = Annotated[Path, Argument(metavar="RUN.yaml", help="A run file.")]
Folder = Annotated[Path, Argument(metavar="DIR", help="The folder of a study or of a run.")]
Out = Annotated[
    Path | None,
    Option(metavar="DIR", help="Where the work is kept. Run again on it to go on from there."),
]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="key.path=value", help="Change a setting. May be repeated."),
]
Seeds = Annotated[int | None, Option(min=1, metavar="N", help="How many seeds to train.")]
Threads = Annotated[
    int | None, Option(min=1, max=4096, metavar="N", help="Cores to use; by default, all.")
]
Device = Annotated[str, Option(help="auto, cpu, cuda, cuda:N or mps.")]
DryRun = Annotated[bool, Option("--dry-run", help="Print the runs and a cost estimate, and stop.")]


@app.command()
def reproduce(
    paper: Annotated[
        str, Argument(metavar="PAPER", help="A packaged paper: blended or arithmetic.")
    ],
    profile: Annotated[str, Option(help="smoke, demo, cpu or paper.")] = "demo",
    out: Out = None,
    seeds: Seeds = None,
    assignments: Assignments = None,
    threads: Threads = None,
    device: Device = "auto",
    dry_run: DryRun = False,
) -> None:
    """Reproduce a paper, and report its numbers beside ours."""
    from icl_lab.papers import study_file

    run(study_file(paper, profile), out, seeds, assignments, threads, device, dry_run)


@app.command()
def run(
    study_file: Annotated[
        Path,
        Argument(metavar="STUDY.yaml", help="A study file, or a packaged one: arithmetic/words."),
    ],
    out: Out = None,
    seeds: Seeds = None,
    assignments: Assignments = None,
    threads: Threads = None,
    device: Device = "auto",
    dry_run: DryRun = False,
) -> None:
    """Train a study's models, test them and write the report."""
    from icl_lab.cli import work
    from icl_lab.config.overrides import parse_assignments
    from icl_lab.papers import own_or_packaged
    from icl_lab.studies.study import Study, StudyFolder
    from icl_lab.studies.study_file import read_study
    from icl_lab.training.hardware import Hardware

    study_file = own_or_packaged(study_file)
    plan = read_study(study_file, parse_assignments(assignments or []), seeds)
    study, hardware = Study(plan, StudyFolder(_out(out, dry_run))), Hardware.choose(device, threads)
    if dry_run:
        work.preview(study, hardware, study_file)
    else:
        work.run_study(study, hardware)


@app.command()
def train(
    run_file: RunFile,
    out: Out = None,
    assignments: Assignments = None,
    threads: Threads = None,
    device: Device = "auto",
    dry_run: DryRun = False,
) -> None:
    """Train one model. DIR is then a predictor."""
    from icl_lab.cli import work
    from icl_lab.config.overrides import parse_assignments
    from icl_lab.runs.config import read_run_file
    from icl_lab.runs.run import Run
    from icl_lab.store.run_folder import RunFolder
    from icl_lab.studies.study import Study
    from icl_lab.training.hardware import Hardware

    config = read_run_file(run_file, parse_assignments(assignments or []))
    one, hardware = Run(config, RunFolder(_out(out, dry_run))), Hardware.choose(device, threads)
    one.check_folder()
    if dry_run:
        work.preview(Study.of_one(one), hardware, run_file)
    else:
        work.train_one(one, hardware)


@app.command()
def sample(
    run_file: RunFile,
    count: Annotated[int, Option(min=0, metavar="N", help="How many prompts.")],
    seed: Annotated[int | None, Option(min=0, metavar="S", help="In place of the file's.")] = None,
) -> None:
    """Write the prompts that a run trains on, in order, as JSON Lines."""
    from icl_lab.runs.config import read_run_file
    from icl_lab.runs.lines import sample_lines

    config = read_run_file(run_file, {} if seed is None else {"seed": seed})
    for line in sample_lines(config, count):
        print(line)


@app.command()
def predict(
    predictor: Annotated[
        str,
        Argument(
            metavar="PREDICTOR",
            help="A run's folder, or FOLDER@STEP for a snapshot; bayes:RUN.yaml or "
            "selector:RUN.yaml; or majority, knn, logistic, kernel or tree.",
        ),
    ],
    prompts: Annotated[
        typer.FileBinaryRead, Argument(metavar="PROMPTS.jsonl", help="`-` is standard input.")
    ],
    assumed_noise: Annotated[
        float | None,
        Option(metavar="RATE", help="For bayes: where no function fits a context. Default 0.01."),
    ] = None,
) -> None:
    """Write one answer a prompt, as JSON Lines."""
    from icl_lab.runs.lines import answer_lines
    from icl_lab.runs.predictors import open_predictor

    opened = open_predictor(predictor, assumed_noise)
    for line in answer_lines(opened, prompts, lambda text: print(text, file=sys.stderr)):
        print(line, flush=True)


@app.command()
def report(folder: Folder) -> None:
    """Draw the report again from what DIR holds."""
    from icl_lab.cli import work
    from icl_lab.studies.study import Study
    from icl_lab.training.hardware import Hardware

    study = Study.open(folder)
    with study.folder.held():
        work.report(study, Hardware.choose("cpu", None))


@app.command()
def status(folder: Folder) -> None:
    """Say which runs are done, running, failed or waiting."""
    from icl_lab.cli import work
    from icl_lab.studies.study import Study

    work.show_status(Study.open(folder))


def _out(out: Path | None, dry_run: bool) -> Path:
    if out is None and not dry_run:
        raise InputError("--out DIR is missing")
    return out or Path("<none>")  # a dry run only reads, and finds nothing there


def main() -> None:
    try:
        app(prog_name="icl")
    except (InputError, WorkError, OSError) as error:
        print(f"icl: {error}", file=sys.stderr)
        sys.exit(2 if isinstance(error, InputError) else 1)
