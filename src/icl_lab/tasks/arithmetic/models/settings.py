"""What every model of arithmetic checks: that it has room for the tasks."""

from abc import abstractmethod

from icl_lab.models.settings import ModelSettings
from icl_lab.tasks.arithmetic.data import ArithmeticData
from icl_lab.tasks.arithmetic.prompts import Equations
from icl_lab.tasks.arithmetic.task_sets import TaskSet


class ArithmeticModel(ModelSettings):
    prompt_type = Equations

    @abstractmethod
    def check_tasks(self, data: ArithmeticData, tasks: TaskSet) -> None:
        """Refuse tasks whose prompts this model cannot read or answer whole."""

    def check(self, data: ArithmeticData) -> None:
        self.check_tasks(data, data)
        if data.test_tasks:
            self.check_tasks(data, data.test_tasks)
