"""What the analyses of arithmetic share."""

from collections.abc import Mapping
from typing import Any

from pydantic import Field

from icl_lab.analyses.base import Analysis
from icl_lab.config.settings import digest
from icl_lab.data.arithmetic import ArithmeticData
from icl_lab.data.tasks import TaskSet
from icl_lab.errors import InputError, located
from icl_lab.runs.config import RunConfig


class ArithmeticAnalysis(Analysis):
    data_kinds = ("arithmetic",)

    over: TaskSet | None = Field(
        None,
        description="The tasks, as `coefficients` or `tasks`. By default, every combination of "
        "the coefficients in a run's training and test tasks.",
    )

    @staticmethod
    def data_of(config: RunConfig) -> ArithmeticData:
        assert isinstance(config.data, ArithmeticData)
        return config.data

    def tasks_for(self, data: ArithmeticData) -> TaskSet:
        if self.over:
            return self.over
        known = data.members + (data.test.members if data.test else ())
        return TaskSet.parse({"coefficients": [sorted(set(v)) for v in zip(*known, strict=True)]})

    def key(self, config: RunConfig) -> Any:
        """The test tasks are no part of a run's identity, so they have to be part of this."""
        return [self.identity(), digest(self.tasks_for(self.data_of(config)).members)]

    def check(self, configs: Mapping[str, RunConfig]) -> None:
        for name, config in configs.items():
            with located(f"run {name}"):
                data = self.data_of(config)
                tasks = self.tasks_for(data)
                if tasks.variables != data.variables:
                    raise InputError(
                        f"it has {data.variables} variables, and over {tasks.variables}"
                    )
                data.check_exact(tasks)

    def check_model(self, config: RunConfig) -> None:
        config.model.check(config.data, self.tasks_for(self.data_of(config)))
