"""Copy a finished run into the package: python scripts/ship.py RUN_FOLDER PAPER/NAME

The copy is a run that kept no snapshots, so an analysis over training takes its final weights
alone.
"""

import shutil
import sys
from dataclasses import replace
from pathlib import Path

from icl_lab.runs.code_changes import keep_fingerprint
from icl_lab.runs.run import Run
from icl_lab.store.locating import SHIPPED
from icl_lab.store.migrations.runs import migrate_run
from icl_lab.store.run_folder import METRICS, WEIGHTS, RunFolder


def ship(source: Path, name: str) -> None:
    status = Run.open(source).folder.recorded_status()
    target = RunFolder(SHIPPED / name)
    target.path.mkdir(parents=True, exist_ok=True)
    for file in ("config.yaml", "run.json", METRICS, WEIGHTS):
        shutil.copy(source / file, target.path)
    target.write_status(replace(status, checksums={METRICS: status.checksums[METRICS]}))
    migrate_run(target)
    keep_fingerprint(Run.open(target.path))


if __name__ == "__main__":
    ship(Path(sys.argv[1]), sys.argv[2])
