"""Running the benchmark, and printing each row as it comes."""

from collections.abc import Callable
from contextlib import nullcontext
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import pandas as pd

from icl_lab.bench import mixers, quick, race, usual
from icl_lab.errors import InputError
from icl_lab.store import files
from icl_lab.store.folder import Folder
from icl_lab.training.hardware import Hardware

LINE = "{:<44}{:>12}{:>12}{:>8}  {}"


class BenchFolder(Folder):
    kind = "bench"


def bench(hardware: Hardware, out: Path | None, is_full: bool, say: Callable[[str], None]) -> None:
    if is_full and out is None:
        raise InputError("--full needs --out DIR, since it may have hours of training to keep")
    usual.check_installed()
    machine = {"processor": hardware.processor, "device": hardware.device}
    machine |= {package: version(package) for package in ("torch", "transformers")}
    with BenchFolder(out).held() if out else nullcontext():
        if out:
            BenchFolder(out).write_marker(**machine)
        say(", ".join(f"{key} {value}" for key, value in machine.items()))
        say("The first column of figures is the usual recipe's, unless its row says otherwise.")
        print(LINE.format("measure", "against", "icl-lab", "ratio", "").rstrip(), flush=True)
        found = []
        racing = race.rows(hardware, out, say) if is_full and out else ()
        for row in chain(quick.rows(hardware), mixers.rows(hardware), racing):
            figures = (f"{_figure(value)} {row.unit}" for value in (row.against, row.found))
            line = LINE.format(row.measure, *figures, _figure(row.ratio), row.note)
            print(line.rstrip(), flush=True)
            found.append(row)
            if out:
                files.write_table(out / "bench.csv", pd.DataFrame(found))


def _figure(value: float) -> str:
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
