"""Copies a finished study into results/: python results/publish.py STUDY TARGET [RUN ...]

The copy has all that `icl report` needs, and is small enough to commit: its scores are rounded and
compressed, and only the first seed of each RUN keeps its weights.
"""

import lzma
import re
import shutil
import sys
from pathlib import Path

import pandas as pd

from icl_lab.analyses.strategies import ANSWER
from icl_lab.store.scores import record_path
from icl_lab.studies.study import Study

RECORDS = ("config.yaml", "metrics.csv", "run.json", "status.json")
ANSWER_PLACES = 3
LONG_FRACTION = re.compile(r"\d+\.\d{6,}(e[-+]?\d+)?")


def publish(source: Path, target: Path, with_weights: list[str]) -> None:
    study = Study.open(source)
    if warning := study.incompleteness():
        raise SystemExit(warning)
    if strangers := set(with_weights) - {member.name for member in study.plan.members}:
        raise SystemExit(f"{source} has no run named {strangers.pop()}")
    for part in ("runs", "scores", "fingerprints"):
        shutil.rmtree(target / part, ignore_errors=True)
        (target / part).mkdir(parents=True)
    shutil.copy(source / "study.json", target)

    lacking_weights = set(with_weights)
    for member in study.plan.models:
        folder, names = study.run(member).folder.path, list(RECORDS)
        if member.name in lacking_weights:
            lacking_weights.remove(member.name)
            names.append("weights.safetensors")
        (target / "runs" / folder.name).mkdir(exist_ok=True)
        for name in names:
            shutil.copy(folder / name, target / "runs" / folder.name)

    scores = {study.scores(*test).path for test in study.plan.tests()} | study.reference_paths()
    for path in scores:
        if record_path(path).exists():
            shutil.copy(record_path(path), target / "fingerprints")
        if path.suffix == ".xz":  # the study went on from a published copy
            shutil.copy(path, target / "scores")
            continue
        (target / "scores" / f"{path.name}.xz").write_bytes(lzma.compress(rounded(path).encode()))


def rounded(scores: Path) -> str:
    """To five digits. The whole answers that `strategies` keeps are so many that they get fewer."""
    table = pd.read_csv(scores, dtype=str, keep_default_na=False)
    if scores.name.startswith("strategies-"):
        for column in table.filter(like=ANSWER):
            table[column] = pd.to_numeric(table[column]).round(ANSWER_PLACES)
    return LONG_FRACTION.sub(lambda number: f"{float(number[0]):.5g}", table.to_csv(index=False))


if __name__ == "__main__":
    publish(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:])
