"""Running the benchmark, and printing each row as it comes."""

from collections.abc import Callable
from contextlib import nullcontext
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import pandas as pd

from icl_lab.bench import (
    mixers,
    quick,
    race,
    seeds,
    step_rows,
    threads,
    usual,
    usual_curves,
    waiting,
)
from icl_lab.bench.rows import percent, rounded
from icl_lab.store import files
from icl_lab.store.folder import Folder
from icl_lab.training.hardware import Hardware

LINE = "{:<48}{:>12}{:>12}{:>8}{:>7}  {}"


class BenchFolder(Folder):
    kind = "bench"


def bench(hardware: Hardware, out: Path | None, is_full: bool, say: Callable[[str], None]) -> None:
    """Run the benchmark, print its rows, and write them into `out` if there is one."""
    usual.check_installed()
    machine = {"processor": hardware.processor, "device": hardware.device}
    machine |= {package: version(package) for package in ("torch", "transformers")}
    with BenchFolder(out).locked() if out else nullcontext():
        if out:
            BenchFolder(out).write_marker(**machine)
        say(", ".join(f"{key} {value}" for key, value in machine.items()))
        say("The first column of figures is the usual recipe's, unless its row says otherwise.")
        say("The share is a step's, of the rate of one large matrix product.")
        print(
            LINE.format("measure", "against", "icl-lab", "ratio", "share", "").rstrip(), flush=True
        )
        rows = []
        parts = [
            part.rows(hardware) for part in (step_rows, seeds, quick, waiting, mixers, threads)
        ]
        for row in chain(*parts, race.rows(hardware, say) if is_full else ()):
            figures = (f"{rounded(value)} {row.unit}" for value in (row.against, row.found))
            share = percent(row.share_of_matrix_rate)
            line = LINE.format(row.measure, *figures, rounded(row.ratio), share, row.note)
            print(line.rstrip(), flush=True)
            rows.append(row)
            if out:
                files.write_table(out / "bench.csv", pd.DataFrame(rows))


def train_usual(hardware: Hardware, out: Path, steps: int, say: Callable[[str], None]) -> None:
    """Train the usual recipe for the race, and write its curves into `out`."""
    with BenchFolder(out).locked():
        BenchFolder(out).write_marker(processor=hardware.processor, device=hardware.device)
        say(f"Training the usual recipe for up to {steps:,} steps at each rate")
        usual_curves.train(steps, hardware, out)
    say(f"To race against {out / usual_curves.STORED.name}, copy it over {usual_curves.STORED}")
