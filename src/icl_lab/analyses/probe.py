"""Can a linear classifier read the task from a model's state?"""

import warnings
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any, Literal

import pandas as pd
import torch
from pydantic import Field, field_validator
from torch import Tensor

from icl_lab.analyses.arithmetic import ArithmeticAnalysis
from icl_lab.analyses.base import Row, row
from icl_lab.data.arithmetic import ArithmeticData
from icl_lab.data.prompts import Predictor
from icl_lab.errors import InputError, WorkError
from icl_lab.models.predictor import ModelPredictor
from icl_lab.runs.config import RunConfig
from icl_lab.statistics import intervals

MAX_TASKS = 2000
MAX_ITERATIONS = 1000


class Probe(ArithmeticAnalysis):
    conditions = ("state", "layer")

    kind: Literal["probe"] = "probe"
    contexts: int = Field(
        10_000,
        ge=20,
        le=10**6,
        description="Prompts: nine tenths fit the probe, and the rest score it.",
    )
    layers: tuple[int, ...] = Field(
        (-1,), description="0 is the embedding, 1 the first block and -1 the last. Empty means all."
    )
    states: tuple[Literal["eos", "mean"], ...] = Field(
        ("eos",), min_length=1, description="The EOS token's state, or the mean over the tokens."
    )

    @field_validator("states", mode="before")
    @classmethod
    def _in_any_case(cls, given: Any) -> Any:
        return [str(name).casefold() for name in given] if isinstance(given, list) else given

    def check(self, configs: Mapping[str, RunConfig]) -> None:
        super().check(configs)
        for name, config in configs.items():
            if not 2 <= (count := len(self.tasks_for(self.data_of(config)).members)) <= MAX_TASKS:
                raise InputError(
                    f"a probe needs 2 to {MAX_TASKS:,} tasks, and {name} gives {count}"
                )

    def check_model(self, config: RunConfig) -> None:
        super().check_model(config)
        depth = config.model.readable_layers()
        if outside := [layer for layer in self.layers if not -depth - 1 <= layer <= depth]:
            raise InputError(f"layers has {outside[0]}, but the model has {depth} to probe")

    def cost(self, config: RunConfig) -> float:
        fits = (len(self.layers) or 4) * len(self.states)
        classes = len(self.tasks_for(self.data_of(config)).members)
        return self.contexts * (config.prompt_cost(1) + fits * classes * 400 * MAX_ITERATIONS)

    def score(self, predictor: Predictor, data: ArithmeticData) -> pd.DataFrame:
        if not isinstance(predictor, ModelPredictor):
            raise InputError("the probe analysis needs a predictor with states")
        tasks: list[str] = []
        features = defaultdict(list)
        for prompts in data.test_batches(self.kind, self.tasks_for(data), self.contexts):
            assert prompts.tasks is not None
            tasks += map(str, prompts.tasks.tolist())
            states = predictor.states(prompts.x, prompts.y, prompts.queries)
            count = states["eos"].shape[1]
            layers = sorted({layer % count for layer in self.layers or range(count)})
            for state, layer in product(dict.fromkeys(self.states), layers):
                # Copied, or the slice would keep all the layers alive.
                features[state, layer].append(states[state][:, layer].clone())
        return pd.concat(
            fit_probe(torch.cat(parts), tasks).assign(state=state, layer=layer)
            for (state, layer), parts in features.items()
        )

    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        for (state, layer), part in scores.groupby(["state", "layer"], sort=False):
            estimate = intervals.share(part["read"] == part["task"])
            yield row("probe_accuracy", estimate, state=state, layer=layer)


def fit_probe(features: Tensor, tasks: list[str]) -> pd.DataFrame:
    """The paper's probe. A row for each prompt that it was not fitted on."""
    from sklearn.exceptions import ConvergenceWarning  # slow to import, and needed only here
    from sklearn.linear_model import LogisticRegression
    from threadpoolctl import threadpool_limits

    split = len(tasks) - len(tasks) // 10
    if not features.isfinite().all():
        raise WorkError("the model's states are not finite")
    with warnings.catch_warnings(), threadpool_limits(torch.get_num_threads()):
        warnings.simplefilter("ignore", ConvergenceWarning)  # it is recorded instead
        warnings.filterwarnings("ignore", "The number of unique classes")
        probe = LogisticRegression(C=1.0, max_iter=MAX_ITERATIONS)
        read = probe.fit(features[:split].numpy(), tasks[:split]).predict(features[split:].numpy())
    converged = probe.n_iter_.max() < MAX_ITERATIONS
    table = pd.DataFrame({"task": tasks[split:], "read": read, "converged": converged})
    return table.reset_index(names="context")
