"""Where each head looks: its mean attention over short prompts of the training distribution."""

from collections.abc import Iterator
from typing import Annotated, Literal

import numpy as np
import pandas as pd
from pydantic import Field
from torch import Tensor

from icl_lab.analyses.base import Analysis
from icl_lab.analyses.charts import Chart, Experiment, Heatmap, Heatmaps
from icl_lab.analyses.needs import Needs
from icl_lab.analyses.references import NO_REFERENCES
from icl_lab.analyses.rows import ResultRow
from icl_lab.config.settings import Neutral
from icl_lab.core.prompts import Predictor, Prompts, Sequences
from icl_lab.core.suites import Suite
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.models.predictor import with_sites
from icl_lab.models.sites import PATTERN
from icl_lab.runs.config import RunConfig

MAX_HEADS = 64  # in one chart. The scores keep them all


class Attention(Analysis):
    needs = Needs(sites={PATTERN})
    reference_choice = NO_REFERENCES

    kind: Literal["attention"] = "attention"
    contexts: int = Field(200, ge=2, le=10**6, description="The number of prompts to average.")
    points: int = Field(8, ge=1, le=64, description="The most examples before the query.")
    one_prompt: Annotated[bool, Neutral(False)] = Field(
        False,
        description="Show the first prompt alone and, in a token task, name its tokens. A mean "
        "hides a head that looks by content, such as an induction head.",
    )

    def check(self, config: RunConfig) -> None:
        super().check(config)
        if self.one_prompt and "contexts" in self.model_dump(exclude_defaults=True):
            raise InputError("contexts would have no effect with one_prompt")

    def suites(self, task: Task) -> Iterator[Suite]:
        def short_prompts() -> Iterator[Prompts]:
            for prompts in task.validation_batches(1 if self.one_prompt else self.contexts):
                yield prompts.first_points(self.points).first_query()

        yield Suite({}, short_prompts, (), key=task)

    def score(self, predictor: Predictor, suite: Suite, task: Task) -> pd.DataFrame:
        model, sums = with_sites(predictor), dict[str, Tensor]()
        for short in suite.batches():
            for site, pattern in model.activations(model.network.site_map.patterns, short).items():
                sums[site] = pattern.abs().sum(0).cpu().double() + sums.get(site, 0)
        tables = []
        for site, total in sums.items():
            head, token, seen = np.indices(total.shape).reshape(3, -1)
            weight = (total / total.sum(-1, keepdim=True)).flatten().numpy().round(5)
            columns = {"head": head, "token": token, "seen": seen, "weight": weight}
            if self.one_prompt and isinstance(short, Sequences):
                columns["shown"] = short.tokens[0].numpy()[token]
            tables.append(pd.DataFrame({"site": site.removesuffix(f".{PATTERN}"), **columns}))
        return pd.concat(tables)

    def summarise(self, scores: pd.DataFrame, task: Task) -> Iterator[ResultRow]:
        """Yield nothing, since a map of attention is a picture and gives no number."""
        return iter(())

    def metric_names(self, task: Task) -> list[str]:
        return []

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        for run, scores in experiment.scores.items():
            grids = [
                Heatmap(
                    f"{site} head {head}".replace(".attention", ""),
                    _weights(part) ** 0.5,
                    (0, 1),
                    group=str(site),
                )
                for (site, head), part in scores.groupby(["site", "head"], sort=False)
            ]
            caption = (
                f"{'Attention on one prompt' if self.one_prompt else 'Mean attention'}, for the "
                "first seed. A row is a token, and the columns are the tokens that it sees. The "
                "query comes last. A "
                "recurrent mixer's weights are signed, so it shows their sizes as shares of a row."
            )
            if len(grids) > MAX_HEADS:
                caption += f" These are the first {MAX_HEADS} of {len(grids)} heads."
            axis = "token" if "shown" in scores else "position"
            labels = f"{axis} seen", f"{axis} that looks", "square root of the weight"
            yield Heatmaps(
                caption,
                grids[:MAX_HEADS],
                *labels,
                numbers=False,
                name=run,
                title=run,
            )


def _weights(of_head: pd.DataFrame) -> pd.DataFrame:
    """Return one head's weights as a matrix, labelled by position or, where they are known, by
    token."""
    weights = of_head.pivot(index="token", columns="seen", values="weight")
    if "shown" not in of_head:
        return weights
    names = [str(token) for token in of_head.groupby("token")["shown"].first()]
    return weights.set_axis(names).set_axis(names, axis="columns")
