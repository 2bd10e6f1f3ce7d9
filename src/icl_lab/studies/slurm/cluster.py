"""One study's jobs in Slurm's queue. Nothing here needs `sacct`, which many clusters lack."""

import shlex
import shutil
import subprocess
import sys
import time
import uuid
from collections.abc import Callable, Sequence
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from icl_lab.config.settings import digest
from icl_lab.errors import InputError, WorkError

SILENT_SECONDS = 600  # a busy or restarting controller does not answer for a while


def check_usable(folder: Path) -> None:
    if not find_spec("submitit"):
        raise InputError("--executor slurm needs submitit: install icl-lab's slurm extra")
    for command in ("sbatch", "squeue", "scancel", "srun"):
        if not shutil.which(command):
            raise InputError(f"--executor slurm needs Slurm's `{command}`, which is not on PATH")
    if set("%\\'\"") & set(path := str(folder.resolve())) or not path.isprintable():
        raise InputError(
            f"{path}: Slurm cannot log to a path with %, \\, a quote or a control character"
        )


class Cluster:
    """Submits, lists and cancels the Slurm jobs of one study's folder."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder.resolve() / "slurm"
        self.name = f"icl-{digest(str(self.folder))}"  # by which a later command finds the jobs
        self.patience = 0  # until Slurm has answered once

    def new_folder(self) -> Path:
        """Make a folder for one submission. submitit hands a job over as a pickle, and in a new
        folder it can find only its own."""
        folder = self.folder / f"{time.strftime('%Y%m%d-%H%M%S')}-{uuid.uuid4().hex[:8]}"
        folder.mkdir(parents=True)
        return folder

    def submit(
        self, tasks: Sequence[Callable[[], None]], folder: Path, options: dict[str, Any]
    ) -> list[tuple[str, Path]]:
        """Submit `tasks` as one job array. Return each job's id and the path of its log."""
        import submitit
        from submitit.core.utils import FailedJobError

        # With `exec` and no srun, the process that trains is the one that Slurm asks to end.
        executor = submitit.SlurmExecutor(folder, python=f"exec {shlex.quote(sys.executable)}")
        executor.update_parameters(
            job_name=self.name,
            array_parallelism=len(tasks),
            use_srun=False,
            stderr_to_stdout=True,
            signal_delay_s=0,
            wckey=None,
            additional_parameters=options,
        )
        try:
            jobs = executor.submit_array(tasks)
        except FailedJobError as error:
            raise InputError(f"Slurm refused the jobs: {error}") from None
        return [(job.job_id, job.paths.stdout) for job in jobs]

    def queued(self) -> dict[str, str]:
        """Return the jobs that wait or run, by id, each with Slurm's reason for a wait."""
        listing = self._ask("squeue", "--all", "--array", "--noheader", "--format=%i %r")
        return dict(line.partition(" ")[::2] for line in listing.splitlines())

    def cancel(self) -> None:
        self._ask("scancel")

    def _ask(self, *command: str) -> str:
        """Run a Slurm command on this study's jobs, and retry for as long as `patience` allows."""
        deadline = time.monotonic() + self.patience
        while True:
            answer = subprocess.run(
                [*command, f"--name={self.name}"], capture_output=True, text=True
            )
            if answer.returncode == 0:
                self.patience = SILENT_SECONDS
                return answer.stdout
            if time.monotonic() >= deadline:
                raise WorkError(f"{command[0]} failed: {answer.stderr.strip()}")
            time.sleep(10)
