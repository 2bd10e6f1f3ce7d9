"""The `slurm` section of a study file."""

import re
from typing import Any, Self

from pydantic import ConfigDict, Field, model_validator

from icl_lab.config.settings import Settings
from icl_lab.errors import InputError

# Jobs are found, counted and logged by these, and each job is one process.
RESERVED = {"array", "error", "job-name", "nodes", "ntasks", "output", "signal", "wait", "wrap"}
OF_GPUS = "gres|gpu|tres-"
OF_GPU_NODES = {"constraint", "prefer", "nodelist", "nodefile"}  # where models' jobs take a GPU
WARNING_SECONDS = 120  # before a job's time limit, to write a checkpoint in
FORMS = {
    "time": (r"([0-9]+-)?[0-9]+(:[0-9]+){0,2}", "minutes, H:MM:SS or D-H:MM:SS"),
    "memory": (r"[0-9]+[KMGT]B?|", "a whole number with its unit, such as 16G"),
}


class SlurmSettings(Settings):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    partition: str = Field(
        "", description="The partition to submit to. By default, the cluster's own."
    )
    reference_partition: str = Field(
        "",
        description="The partition for the references' jobs, which take no GPU. By default, "
        "`partition`.",
    )
    time: str = Field(
        "4:00:00",
        description="Each job's time limit, as `sbatch` reads it. A job that runs out of time is "
        "submitted again.",
    )
    gpus: int = Field(0, ge=0, le=1, description="1 gives each model's job a GPU.")
    memory: str = Field(
        "", description="The memory of each job, such as `16G`. By default, the cluster's own."
    )
    at_once: int = Field(256, ge=1, le=1000, description="The most jobs in the queue at a time.")
    options: dict[str, str | bool] = Field(
        {}, description="Any other options of `sbatch`, such as `{account: lab, qos: long}`."
    )

    @model_validator(mode="after")
    def _check_text(self) -> Self:
        """Refuse text that is not safe or valid as a line of the batch script."""
        for key, (pattern, form) in FORMS.items():
            if not re.fullmatch(pattern, getattr(self, key), re.IGNORECASE):
                raise InputError(f"{key} is {form}, not {getattr(self, key)!r}")
        for key, value in [*self.sbatch_options(True).items(), *self.sbatch_options(False).items()]:
            if not re.fullmatch("[a-z][a-z0-9-]*", key) or key in RESERVED:
                raise InputError(f"the option {key!r} cannot be set")
            if not str(value).isprintable():
                raise InputError(f"{key} holds a line break or another control character")
        return self

    def sbatch_options(self, has_model: bool) -> dict[str, Any]:
        """Return the options of `sbatch` for a model's job, or else for the references'."""
        options: dict[str, Any] = {"partition": self.partition, "time": self.time}
        options |= {"mem": self.memory.upper().removesuffix("B")}
        options |= {"gres": "gpu:1"} if self.gpus else {}
        options |= {key.casefold().replace("_", "-"): value for key, value in self.options.items()}
        if not has_model:
            options = {key: value for key, value in options.items() if not re.search(OF_GPUS, key)}
            if self.gpus:
                options = {key: value for key, value in options.items() if key not in OF_GPU_NODES}
            options["partition"] = self.reference_partition or options["partition"]
        return {key: value for key, value in options.items() if value}

    def warning_option(self) -> dict[str, str]:
        """Return the option that has Slurm send SIGTERM some time before the limit. `B:` sends it
        to the batch script, which is the process that trains. A short job would lose too much of
        its time, and gets none."""
        if _minutes(self.time) * 60 < 5 * WARNING_SECONDS:
            return {}
        return {"signal": f"B:TERM@{WARNING_SECONDS}"}


def _minutes(limit: str) -> int:
    """Parse a time limit of the form M, M:S, H:M:S, D-H, D-H:M or D-H:M:S into whole minutes."""
    days, _, clock = limit.rpartition("-")
    parts = [int(part) for part in clock.split(":")]
    hours, minutes = [*parts, 0][:2] if days or len(parts) == 3 else [0, parts[0]]
    return (int(days or 0) * 24 + hours) * 60 + minutes
