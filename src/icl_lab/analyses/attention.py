"""Where each head looks: its mean attention over short prompts of the training distribution."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Literal

import numpy as np
import pandas as pd
from pydantic import Field
from torch import Tensor

from icl_lab.analyses.base import Analysis, refuse_own_model
from icl_lab.analyses.rows import Row
from icl_lab.data.prompts import Predictor
from icl_lab.errors import InputError
from icl_lab.models.predictor import ModelPredictor
from icl_lab.models.sites import sites
from icl_lab.runs.config import Data, RunConfig

SUFFIX = ".pattern"


class Attention(Analysis):
    data_kinds = ("functions", "arithmetic", "regression")

    kind: Literal["attention"] = "attention"
    contexts: int = Field(200, ge=2, le=10**6, description="Prompts in the mean.")
    points: int = Field(8, ge=1, le=64, description="The most examples before the query.")

    def check(self, configs: Mapping[str, RunConfig]) -> None:
        for name, config in configs.items():
            if config.model.kind == "hf":
                raise InputError(f"the tokens of {name} differ from prompt to prompt: no mean map")
            refuse_own_model(name, config)
            if not config.model.has_patterns:
                raise InputError(f"the model of {name} has no attention weights to map")

    def cost(self, config: RunConfig) -> float:
        return self.contexts * config.model.cost(config.data, self.points, 1)

    def score(self, predictor: Predictor, data: Data) -> pd.DataFrame:
        if not isinstance(predictor, ModelPredictor):
            raise InputError("attention maps need a predictor with named sites")
        sums: dict[str, Tensor] = {}

        def add(site: str, pattern: Tensor) -> None:
            sums[site] = pattern.sum(0).cpu().double() + sums.get(site, 0)

        names = [site for site in sites(predictor.network) if site.endswith(SUFFIX)]
        reading = predictor.with_hooks({site: partial(add, site) for site in names})
        for prompts in data.validation_batches(self.contexts):
            short = prompts.first_points(self.points)
            reading.losses(
                replace(short, queries=short.queries[:, :1], targets=short.targets[:, :1])
            )
        tables = []
        for site, total in sums.items():
            head, token, seen = np.indices(total.shape).reshape(3, -1)
            weight = (total / total.sum(-1, keepdim=True)).flatten().numpy().round(5)
            columns = {"head": head, "token": token, "seen": seen, "weight": weight}
            tables.append(pd.DataFrame({"site": site.removesuffix(SUFFIX), **columns}))
        return pd.concat(tables)

    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        """A map is a picture, and gives no number."""
        return iter(())
