"""Recall at any numbers of pairs and any lengths, whether or not the model trained on them."""

from collections.abc import Iterator
from typing import Annotated, Literal

import pandas as pd
from pydantic import Field

from icl_lab.analyses.by_suite import SuiteAnalysis
from icl_lab.analyses.charts import BANDS, WHOLE_RANGE, Chart, Curves, Experiment, Panel
from icl_lab.analyses.needs import Needs
from icl_lab.analyses.references import ReferenceChoice
from icl_lab.analyses.rows import ResultRow, grouped, mean_row
from icl_lab.core.metrics import ACCURACY
from icl_lab.core.spaces import MAX_TOKENS
from icl_lab.core.suites import CEILING, Suite
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig
from icl_lab.tasks.recall.data import Size
from icl_lab.tasks.recall.task import ANY_VALUE, RecallTask

WIDTH = "model.width"


class Capacity(SuiteAnalysis):
    needs = Needs(task=RecallTask)
    reference_choice = ReferenceChoice((CEILING,), usual=(CEILING, ANY_VALUE))
    conditions = ("pairs", "length")
    curves_by = ("pairs", "length")

    kind: Literal["capacity"] = "capacity"
    contexts: int = Field(200, ge=2, le=10**6, description="Test sequences of each size.")
    pairs: tuple[Annotated[int, Field(ge=1, le=MAX_TOKENS // 3)], ...] = Field(
        (), description="Numbers of pairs. Empty means those of training."
    )
    lengths: tuple[Annotated[int, Field(ge=3, le=MAX_TOKENS)], ...] = Field(
        (),
        description="Lengths to test each number of pairs at. Empty means training's own lengths, "
        "or with `pairs` as many tokens for each pair as in training.",
    )

    def sizes(self, task: RecallTask) -> list[Size]:
        if self.lengths:
            counts = self.pairs or [size.pairs for size in task.sizes]
            sizes = [(pairs, length) for pairs in counts for length in self.lengths]
        elif self.pairs:
            sizes = [(pairs, pairs * task.size.tokens // task.pairs) for pairs in self.pairs]
        else:
            sizes = [(size.pairs, size.tokens) for size in task.sizes]
        return [Size.parse({"pairs": pairs, "length": n}) for pairs, n in sorted(set(sizes))]

    def suites(self, task: RecallTask) -> Iterator[Suite]:
        for size in self.sizes(task):
            yield task.suite(self.spec(), size, {"pairs": size.pairs, "length": size.tokens})

    def check(self, config: RunConfig) -> None:
        super().check(config)
        task = config.data
        assert isinstance(task, RecallTask)
        limit = config.longest_context
        for size in self.sizes(task):
            task.check_size(size)
            task.y_space.check_length(size.tokens)
            if limit is not None and size.tokens > limit + 1:
                raise InputError(
                    f"a test has {size.tokens} tokens, and the model has positions for {limit + 1}"
                )

    def summarise(self, scores: pd.DataFrame, task: RecallTask) -> Iterator[ResultRow]:
        for where, part in grouped(scores, *self.conditions):
            yield mean_row(ACCURACY, part[ACCURACY.name], **where)

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        x = "length" if self.lengths else "pairs"
        has_widths = WIDTH in experiment.swept_keys and experiment.models[WIDTH].notna().all()
        if self.lengths:
            titled = experiment.assign(title=lambda rows: rows["pairs"].map("{} pairs".format))
        elif has_widths:  # a reference has no width, and so stands in every panel
            titled = experiment.assign(
                title=lambda rows: rows[WIDTH].map("{} wide".format, na_action="ignore")
            )
        else:
            titled = experiment.assign(title="")
        caption = f"The share of keys that are answered with their own value. {BANDS}"
        yield Curves(caption, titled.panels("title", limits=WHOLE_RANGE), x, x_scale="log")
        if has_widths:
            yield from _by_state_size(experiment)


def _by_state_size(experiment: Experiment) -> Iterator[Chart]:
    """Yield a chart of accuracy against state size, on the largest test. Runs that differ in width
    alone make one curve."""
    pairs, length = max(zip(experiment.models["pairs"], experiment.models["length"], strict=True))
    rows = experiment.where(pairs=pairs, length=length).models
    learned = {
        run: config for run, config in experiment.configs.items() if experiment.marked(run) == run
    }
    states = {run: config.model.state_size(config.trained_on) for run, config in learned.items()}
    curves = rows["predictor"].str.replace(r" ?\bwidth=\d+", "", regex=True).str.strip()
    rows = rows.assign(
        state_size=rows["predictor"].map(states), predictor=curves.replace("", "the model")
    ).dropna(subset="state_size")
    if len(rows):
        panel = Panel(f"{pairs} pairs", rows, limits=WHOLE_RANGE)
        caption = f"Accuracy against state size, for the runs that learned the task. {BANDS}"
        yield Curves(caption, [panel], "state_size", x_scale="log", name="state")
