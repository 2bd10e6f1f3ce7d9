"""`train.stop_at`: the validation score at which a run stops training."""

from typing import Self

import pandas as pd
from pydantic import Field, field_validator, model_validator

from icl_lab.config.settings import Settings
from icl_lab.errors import InputError


class Goal(Settings):
    metric: str = Field(
        description="`loss`, or a metric of the task, such as `accuracy`, `log_loss` or `error`."
    )
    above: float | None = Field(
        None, description="Stop once it is at least this. A share is a fraction, such as 0.9."
    )
    below: float | None = Field(None, description="Stop once it is at most this.")

    @field_validator("metric")
    @classmethod
    def _in_lower_case(cls, metric: str) -> str:
        return metric.casefold()

    @model_validator(mode="after")
    def _check_one_side(self) -> Self:
        if (self.above is None) == (self.below is None):
            raise InputError("give either above or below")
        return self

    @property
    def level(self) -> float:
        level = self.below if self.above is None else self.above
        assert level is not None
        return level

    @property
    def label(self) -> str:
        return f"{self.metric} {'≤' if self.above is None else '≥'} {self.level:g}"

    def is_met_by(self, validation: pd.DataFrame) -> bool:
        """Return whether every row of a validation that has this metric has reached the level."""
        scores = validation["value"][validation["metric"] == self.metric]
        return bool((scores <= self.level if self.above is None else scores >= self.level).all())
