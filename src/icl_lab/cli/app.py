"""The `icl` command. Each command imports what it needs, so that `--help` never loads torch."""

import io
import sys
from contextlib import nullcontext
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from icl_lab.errors import InputError, WorkError, naming_lack_of_memory, warn
from icl_lab.process import as_command
from icl_lab.version import __version__

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)

RunFile = Annotated[Path, Argument(metavar="RUN.yaml", help="A run file.")]
Folder = Annotated[Path, Argument(metavar="DIR", help="The folder of a study or of a run.")]
Out = Annotated[
    Path | None,
    Option(metavar="DIR", help="The output folder. Run again on the same one to resume."),
]
Assignments = Annotated[
    list[str] | None,
    Option("--set", metavar="key.path=value", help="Change a setting. May be repeated."),
]
Seeds = Annotated[
    str | None,
    Option(
        metavar="N|auto",
        help="How many seeds to train. auto adds them, up to 12, until the claims are decided.",
    ),
]
Threads = Annotated[
    int | None,
    Option(
        min=1,
        max=4096,
        metavar="N",
        help="CPU cores to use. By default all, or just one for a small run of `icl train`.",
    ),
]
Device = Annotated[
    str, Option(help="auto (CUDA if there is any, else the CPU), cpu, cuda, cuda:N or mps.")
]
Executor = Annotated[str, Option(help="Where a study's jobs run: local or slurm.")]
Plugins = Annotated[
    list[Path] | None,
    Option(metavar="FILE.py", help="A file with plug-ins of your own. May be repeated."),
]
DryRun = Annotated[bool, Option("--dry-run", help="Print the runs and a cost estimate, and stop.")]


def _show_version(is_asked: bool) -> None:
    if is_asked:
        print(f"icl-lab {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, Option("--version", callback=_show_version, is_eager=True, help="Print the release.")
    ] = False,
) -> None:
    """Controlled experiments on in-context learning."""


@app.command()
def reproduce(
    paper: Annotated[
        str,
        Argument(
            metavar="PAPER",
            help="A packaged paper: blended, arithmetic, regression, markov, recall, burstiness "
            "or architectures.",
        ),
    ],
    profile: Annotated[str, Option(help="smoke, demo, cpu, paper or, for blended, long.")] = "demo",
    out: Out = None,
    seeds: Seeds = None,
    assignments: Assignments = None,
    threads: Threads = None,
    device: Device = "auto",
    executor: Executor = "local",
    dry_run: DryRun = False,
) -> None:
    """Reproduce a paper, and report its numbers beside ours."""
    from icl_lab.papers import study_file

    run(study_file(paper, profile), out, seeds, assignments, threads, device, executor, dry_run)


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
    executor: Executor = "local",
    dry_run: DryRun = False,
) -> None:
    """Train a study's models, test them and write the report."""
    from icl_lab import api
    from icl_lab.cli import previews
    from icl_lab.config.overrides import parse_assignments

    values = parse_assignments(assignments or [])
    count = int(seeds) if seeds and seeds.isdecimal() else seeds
    if dry_run:
        previews.preview_study(study_file, out, values, count, device, threads)
    else:
        api.run(
            study_file,
            _required(out),
            set=values,
            seeds=count,
            threads=threads,
            device=device,
            executor=executor,
        )


@app.command()
def train(
    run_file: RunFile,
    out: Out = None,
    assignments: Assignments = None,
    threads: Threads = None,
    device: Device = "auto",
    dry_run: DryRun = False,
) -> None:
    """Train one model. DIR can then be given to `icl predict`."""
    from icl_lab import api
    from icl_lab.cli import previews
    from icl_lab.config.overrides import parse_assignments

    values = parse_assignments(assignments or [])
    if dry_run:
        previews.preview_run(run_file, out, values, device, threads)
    else:
        api.train(run_file, _required(out), set=values, threads=threads, device=device)


@app.command()
def sample(
    file: Annotated[
        Path,
        Argument(
            metavar="FILE.yaml",
            help="A run file, a run's folder or trained:NAME. With --analysis, a study file.",
        ),
    ],
    count: Annotated[
        int | None,
        Option(min=0, metavar="N", help="How many prompts. With --analysis, all by default."),
    ] = None,
    seed: Annotated[
        int | None, Option(min=0, metavar="S", help="Replaces the file's seed.")
    ] = None,
    analysis: Annotated[
        str | None, Option(metavar="NAME", help="Write the prompts of this test of the study.")
    ] = None,
    assignments: Assignments = None,
) -> None:
    """Write the prompts that a run trains on, or those of a study's test, as JSON Lines."""
    from icl_lab.config.overrides import parse_assignments
    from icl_lab.papers import own_or_packaged
    from icl_lab.runs.json_lines import sample_lines
    from icl_lab.runs.run_file import read_run_file
    from icl_lab.store.locating import run_file_of
    from icl_lab.studies.sampling import lines_of_test
    from icl_lab.studies.study_file import read_study

    values = parse_assignments(assignments or [])
    if analysis is not None:
        if seed is not None:
            raise InputError("--seed would have no effect: a test is the same for every seed")
        lines = lines_of_test(read_study(own_or_packaged(file), values), analysis)
    elif count is None:
        raise InputError("give --count N for a run's prompts, or --analysis NAME for a test's")
    else:
        config = read_run_file(
            run_file_of(file), values if seed is None else values | {"seed": seed}
        )
        lines = sample_lines(config, count)
    for line in islice(lines, count):
        print(line)


@app.command()
def predict(
    predictor: Annotated[
        str,
        Argument(
            metavar="PREDICTOR",
            help="A run's folder, or FOLDER@STEP for a snapshot; trained:NAME; bayes:RUN.yaml or "
            "selector:RUN.yaml; a baseline such as knn or least_squares; hf:MODEL or "
            "openai:MODEL, with @TEMPLATE.yaml for your own wording; or python:module:attribute.",
        ),
    ],
    prompts: Annotated[
        typer.FileBinaryRead,
        Argument(metavar="PROMPTS.jsonl", help="One prompt a line. `-` is standard input."),
    ],
    assumed_noise: Annotated[
        float | None,
        Option(
            metavar="RATE",
            help="For bayes: the rate of flipped labels to assume if no function fits a context. "
            "Default 0.01.",
        ),
    ] = None,
    kind: Annotated[
        str | None,
        Option(
            help="What the prompts are, for a predictor that takes several kinds: a kind of task "
            "such as regression, classes=N for labels from 0 to N - 1, or a RUN.yaml."
        ),
    ] = None,
    plugin: Plugins = None,
    device: Device = "cpu",
) -> None:
    """Write one answer a prompt, as JSON Lines."""
    from icl_lab.plugins.loading import load_listed
    from icl_lab.runs.json_lines import answer_lines
    from icl_lab.runs.predictors import open_predictor

    load_listed(plugin, Path())
    router = open_predictor(predictor, assumed_noise, device).for_kind(kind)
    for line in answer_lines(router, prompts, _say):
        print(line, flush=True)


@app.command()
def report(
    folder: Folder,
    out: Annotated[
        Path | None,
        Option(metavar="NEW", help="Write the report to this new folder, and only read DIR."),
    ] = None,
) -> None:
    """Draw the report again from what DIR holds."""
    from icl_lab.report.stamp import PAGE
    from icl_lab.report.write import write_report
    from icl_lab.studies.study import Study
    from icl_lab.training.hardware import core_count

    study = Study.open(folder)
    study.folder.check_room_for_report(out)
    with nullcontext() if out else study.folder.locked():
        written = write_report(study, core_count(), out=out)
    for caution in written.cautions + written.empty_line_causes:
        warn(caution)
    _say(f"Report: {(out or folder) / PAGE}")
    if warning := study.incomplete_warning():
        _say(warning)


@app.command()
def status(folder: Folder) -> None:
    """Say which runs are done, running, failed or waiting."""
    from icl_lab.cli.status import show_status

    show_status(folder)


@app.command("list")
def list_(
    what: Annotated[
        str | None,
        Argument(
            help="tasks, families, models, training, analyses, references, studies or trained."
        ),
    ] = None,
    plugin: Plugins = None,
) -> None:
    """List the tasks, families, models, analyses, references, studies and trained models."""
    from icl_lab.cli.catalogue import show_catalogue
    from icl_lab.plugins.loading import load_listed

    load_listed(plugin, Path())
    show_catalogue(what)


@app.command("import")
def import_(
    path: Annotated[Path, Argument(metavar="PATH", help="A config, or the folder of a run.")],
    out: Annotated[
        Path, Option(metavar="DIR", help="Where to write run.yaml, or the imported run.")
    ],
) -> None:
    """Import a config or a trained run of dtsip/in-context-learning."""
    from icl_lab.importing.command import import_path

    for line in import_path(path, out):
        _say(line)


@app.command()
def bench(
    full: Annotated[bool, Option("--full", help="Also time training to a fixed accuracy.")] = False,
    usual_steps: Annotated[
        int | None,
        Option(
            min=1,
            metavar="N",
            help="Only train the usual recipe, to the race's goal or for N steps, and write its "
            "curves into --out. That takes hours.",
        ),
    ] = None,
    out: Out = None,
    threads: Threads = None,
    device: Device = "auto",
) -> None:
    """Measure speed and memory against the usual recipe."""
    from icl_lab.bench import command
    from icl_lab.training.hardware import Hardware

    hardware = Hardware.choose(device, threads)
    if usual_steps is None:
        command.bench(hardware, out, full, _say)
    elif full:
        raise InputError("--usual-steps measures nothing, so it does not go with --full")
    else:
        command.train_usual(hardware, _required(out), usual_steps, _say)


def _say(message: str) -> None:
    print(message, file=sys.stderr)


def _required(out: Path | None) -> Path:
    if out is None:
        raise InputError("--out DIR is missing")
    return out


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):  # redirected on Windows, it may lack "×"
        sys.stdout.reconfigure(errors="backslashreplace")
    try:
        with as_command(), naming_lack_of_memory():
            app(prog_name="icl")
    except (InputError, WorkError, OSError) as error:
        _say(f"icl: {error}")
        sys.exit(2 if isinstance(error, InputError) else 1)
