"""Which reference a model's answers lie nearest, at each snapshot: as curves, and as a phase
diagram over the runs. The distance is total variation for classes and tokens, the squared
difference for real answers, and the share of differing answers for whole numbers."""

from collections.abc import Iterator
from typing import Literal

import pandas as pd
from pydantic import Field
from torch import Tensor

from icl_lab.analyses.by_suite import SuiteAnalysis, by_suite
from icl_lab.analyses.capabilities import ComparesWithReferences
from icl_lab.analyses.charts import (
    BANDS,
    MAX_PANELS,
    Chart,
    Curves,
    Experiment,
    Panel,
    PhaseGrid,
    Phases,
    axis_scale,
    over_training,
)
from icl_lab.analyses.needs import Needs
from icl_lab.analyses.references import ReferenceChoice
from icl_lab.analyses.rows import ResultRow, grouped, mean_row
from icl_lab.core.answers import Answers
from icl_lab.core.metrics import Metric, as_table, number_contexts, unanswered
from icl_lab.core.prompts import UNSCORED, Predictor, Prompts, ask
from icl_lab.core.spaces import Classes, Tokens
from icl_lab.core.suites import Suite
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig
from icl_lab.statistics.intervals import POSITIVE

# Of each context, the answers to its first queries are stored: so many, in so many numbers.
MAX_QUERIES, MAX_NUMBERS = 20, 100
MAX_CLASSES = 1024
ANSWER = "answer_"

DISTANCE = Metric.share("distance")
SQUARED_DISTANCE = Metric("squared_distance", POSITIVE, higher_is_better=False)


class Strategies(SuiteAnalysis, ComparesWithReferences):
    needs = Needs(snapshots=True)
    reference_choice = ReferenceChoice(at_least=2)
    conditions = ("family", "split", "against")

    kind: Literal["strategies"] = "strategies"
    contexts: int = Field(200, ge=2, le=10**6, description="The number of test contexts.")
    queries: int = Field(
        MAX_QUERIES, ge=1, le=MAX_QUERIES, description="The number of queries per context."
    )

    def check(self, config: RunConfig) -> None:
        super().check(config)
        task = config.data
        if isinstance(task.y_space, Classes) and task.y_space.count > MAX_CLASSES:
            raise InputError(
                f"strategies stores whole answers, of up to {MAX_CLASSES:,} probabilities"
            )

    def score(self, predictor: Predictor, suite: Suite, task: Task) -> pd.DataFrame:
        assert suite.metric.score
        tables = []
        for prompts in suite.batches():
            answers = ask(predictor, prompts)
            scores = {suite.metric.name: suite.metric.score(prompts, answers)}
            kept = _kept_answers(prompts, answers, task).flatten(1).round(decimals=5)
            scores |= {f"{ANSWER}{number}": column for number, column in enumerate(kept.T)}
            tables.append(as_table(scores | unanswered(answers), answers.diagnostics))
        return number_contexts(tables)

    def summarise(self, scores: pd.DataFrame, task: Task) -> Iterator[ResultRow]:
        for suite, part in by_suite(scores, self.suites(task)):
            yield mean_row(suite.metric, part[suite.metric.name], **suite.conditions)

    def against(
        self, scores: pd.DataFrame, reference: pd.DataFrame, task: Task
    ) -> Iterator[ResultRow]:
        index = [key for key in (*self.conditions, "context") if key in scores]
        ours, theirs = (table.set_index(index).filter(like=ANSWER) for table in (scores, reference))
        ours, theirs = ours.align(theirs, join="inner")
        space, metric = task.y_space, DISTANCE
        if isinstance(space, Classes):  # half the sum over the classes
            gaps = (ours - theirs).abs() * space.count / 2
        elif space.is_discrete:
            gaps = ours != theirs
        else:
            gaps, metric = (ours - theirs) ** 2, SQUARED_DISTANCE
        distances = gaps.mean(axis=1, skipna=False).rename("gap").reset_index(index[:-1])
        for where, part in grouped(distances, *index[:-1]):
            yield mean_row(metric, part["gap"], **where)

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        rows = experiment.with_suites().models
        if "against" not in rows:  # the references have no scores yet
            return
        distances = rows.dropna(subset=["against", "value"])
        grids = [
            nearest_grid(suite, part) for suite, part in distances.groupby("suite", sort=False)
        ]
        caption = (
            "The reference that each model's answers lie nearest, on average. A cell is pale where "
            "the interval of that distance overlaps the next one's. Nearest need not be near."
        )
        yield Phases(caption, grids, "step", "run", name="phases")

        panels = [
            Panel(f"{run}: {suite}", part.assign(predictor=part["against"]))
            for (run, suite), part in distances.groupby(["predictor", "suite"], sort=False)
        ]
        caption = f"How far a model's answers lie from each reference's. {BANDS}"
        for start in range(0, len(panels), MAX_PANELS):
            name = "distances" + (f"-{start // MAX_PANELS + 1}" if start else "")
            some = panels[start : start + MAX_PANELS]
            yield Curves(caption, some, "step", x_scale=axis_scale(distances["step"]), name=name)

        scores = experiment.where(metric=experiment.metrics[0].name)
        yield from over_training(scores, ("family", "split"), ())


def _kept_answers(prompts: Prompts, answers: Answers, task: Task) -> Tensor:
    """Return [batch, kept queries] or, for probabilities, [batch, kept queries, classes]."""
    space, probabilities = task.y_space, answers.probabilities
    if not isinstance(space, Classes):
        return answers.predictions[:, :MAX_QUERIES].double()
    assert probabilities is not None
    kept = min(MAX_QUERIES, max(1, MAX_NUMBERS // space.count))
    if not isinstance(space, Tokens):
        return probabilities[:, :kept]
    # Evenly spaced among the scored tokens and ending at the last, repeated if there are too few.
    kept = min(kept, task.prompt_length - task.context_points)
    scored_so_far = (prompts.targets != UNSCORED).cumsum(1)
    ranks = -(-scored_so_far[:, -1:] * scored_so_far.new_tensor(range(1, kept + 1)) // kept)
    places = (scored_so_far[:, None] < ranks[..., None]).sum(-1)
    return probabilities.take_along_dim(places[..., None], 1)


def nearest_grid(title: str, distances: pd.DataFrame) -> PhaseGrid:
    """Return the reference that each run is nearest at each step, and whether another's interval
    overlaps."""
    cells = []
    for (run, step), part in distances.groupby(["predictor", "step"], sort=False):
        nearest, *others = part.sort_values("value", kind="stable").itertuples()
        is_unsure = any(other.ci_low <= nearest.ci_high for other in others)
        cells.append({"run": run, "step": step, "name": nearest.against, "unsure": is_unsure})
    table, runs = pd.DataFrame(cells), distances["predictor"].unique()
    names, unsure = (
        table.pivot(index="run", columns="step", values=key).loc[runs] for key in ("name", "unsure")
    )
    return PhaseGrid(title, names, unsure)
