"""How long a user waits for a command, against the time that importing torch takes."""

import json
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from icl_lab.bench.rows import Row, growth_row
from icl_lab.training.hardware import Hardware

SHORT_STUDY = {
    "base": {"data": {"kind": "regression"}, "train": {"steps": 20}},
    "analyses": [{"kind": "error"}],
}
LARGE_STUDY = Path(__file__).parents[3] / "results/blended/long"  # only a checkout has it
TURNS = 3
IMPORT, NOTE = "import torch", "against importing torch"


def rows(hardware: Hardware) -> Iterator[Row]:
    if hardware.device != "cpu":
        return
    turns = [_short_commands() for _ in range(TURNS)]
    seconds = {name: median(turn[name] for turn in turns) for name in turns[0]}
    unit = seconds.pop(IMPORT)
    for name, waited in seconds.items():
        yield growth_row(f"waiting: {name}", unit, waited, "s", NOTE)
    if LARGE_STUDY.exists():
        with TemporaryDirectory() as out:
            waited = _seconds("-m", "icl_lab", "report", LARGE_STUDY, "--out", out)
        yield growth_row("waiting: the report of blended/long", unit, waited, "s", NOTE)


def _short_commands() -> dict[str, float]:
    with TemporaryDirectory() as folder:
        study, out = Path(folder, "study.yaml"), Path(folder, "out")
        study.write_text(json.dumps(SHORT_STUDY))
        run = "-m", "icl_lab", "run", study, "--out", out, "--threads", "1", "--device", "cpu"
        return {
            IMPORT: _seconds("-c", IMPORT),
            "a study of 20 steps": _seconds(*run),
            "the same, with nothing to do": _seconds(*run),
            "icl status": _seconds("-m", "icl_lab", "status", out),
        }


def _seconds(*arguments: str | Path) -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - start
