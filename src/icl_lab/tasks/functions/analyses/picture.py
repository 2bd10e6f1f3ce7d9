"""A predictor's answers over space, for one context of each family. That is always the first
context, so none is picked for its looks."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import pandas as pd
from pydantic import Field

from icl_lab.analyses.by_suite import SuiteAnalysis
from icl_lab.analyses.charts import Chart, Cloud, Clouds, Experiment
from icl_lab.analyses.needs import Needs
from icl_lab.analyses.references import NO_REFERENCES
from icl_lab.analyses.rows import ResultRow
from icl_lab.core.prompts import Predictor, ask
from icl_lab.core.suites import Suite
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig
from icl_lab.tasks.functions.task import FunctionTask


class Picture(SuiteAnalysis):
    incidental = SuiteAnalysis.incidental | {"contexts"}
    needs = Needs(task=FunctionTask)
    reference_choice = NO_REFERENCES

    kind: Literal["picture"] = "picture"
    contexts: int = Field(1, ge=1, description="Ignored: a picture shows one context.")
    queries: int = Field(2000, ge=1, le=10**5, description="Points in the picture.")

    def check(self, config: RunConfig) -> None:
        super().check(config)
        if (dim := config.data.x_space.dim) != 3:
            raise InputError(f"a picture needs data.dim 3, and this run has {dim}")

    def suites(self, task: FunctionTask) -> Iterator[Suite]:
        return task.suites(replace(self.spec(), contexts=1))

    def score(self, predictor: Predictor, suite: Suite, task: FunctionTask) -> pd.DataFrame:
        (prompts,) = suite.batches()
        points = pd.DataFrame(prompts.queries[0].numpy(), columns=["x1", "x2", "x3"])
        answers = ask(predictor, prompts).predictions[0].numpy()
        return points.assign(prediction=answers, target=prompts.targets[0].numpy())

    def summarise(self, scores: pd.DataFrame, task: FunctionTask) -> Iterator[ResultRow]:
        """Yield nothing, since one context gives no interval."""
        return iter(())

    def metric_names(self, task: FunctionTask) -> list[str]:
        return []

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        clouds = []
        for run, scores in experiment.scores.items():
            for family, part in scores.groupby("family", sort=False):
                labels = part["target"].where(part["prediction"] == part["target"], -1)
                points = part[["x1", "x2", "x3"]].to_numpy()
                clouds.append(Cloud(f"{run} on {family}", points, labels.astype(int).tolist()))
        caption = (
            "Queries on the first test context of each family. A right prediction has its class's "
            "colour, red for 0 and blue for 1, and a wrong one is black."
        )
        yield Clouds(caption, clouds, columns=4 if len(clouds) % 4 == 0 else 3)
