"""How much longer a GPU takes to train many seeds of the default model than to train one."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

from icl_lab import api
from icl_lab.bench.rows import Row, growth_row
from icl_lab.studies.study import Study
from icl_lab.training.hardware import Hardware

SEEDS, STEPS = 12, 5000


def rows(hardware: Hardware) -> Iterator[Row]:
    if hardware.device.startswith("cuda"):
        one_card = "cuda:0" if hardware.device == "cuda" else hardware.device
        yield compare(replace(hardware, device=one_card))


def compare(hardware: Hardware, seeds: int = SEEDS, steps: int = STEPS) -> Row:
    one, many = (_training_seconds(hardware, count, steps) for count in (1, seeds))
    note = f"against one seed; {steps:,} steps, without start-up and the report"
    return growth_row(f"{seeds} seeds on one device", one, many, "s", note)


def _training_seconds(hardware: Hardware, seeds: int, steps: int) -> float:
    """Return the time from the first step of any seed to the last step of all."""
    study = {"base": {"train": {"steps": steps, "validations": 1}}}
    with TemporaryDirectory() as out:
        api.run(
            study, out, seeds=seeds, threads=hardware.threads, device=hardware.device, quiet=True
        )
        done = Study.open(Path(out))
        folders = [done.run(member).folder for member in done.plan.models]
        ends = [(folder.path / "status.json").stat().st_mtime for folder in folders]
        starts = [end - folder.status().seconds for end, folder in zip(ends, folders, strict=True)]
    return max(ends) - min(starts)
