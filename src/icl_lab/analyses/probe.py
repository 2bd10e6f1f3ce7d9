"""Can a linear map read a prompt's true parameters, such as a regression's w, from a model's state?
`parameter_error` is its squared error over their variance: 0 if it reads them exactly, and 1 if it
reads nothing. On arithmetic, a linear classifier names the task instead, and a linear regression
that is fitted on the training tasks alone tries to read a value of a that they lack."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Annotated, Any, Literal

import pandas as pd
import torch
from pydantic import Field, field_validator
from torch import Tensor

from icl_lab.analyses.base import Analysis
from icl_lab.analyses.charts import BANDS, LAYER, Chart, Curves, Dots, Experiment
from icl_lab.analyses.needs import Needs
from icl_lab.analyses.references import (
    CONTROLS,
    RANDOM_WEIGHTS,
    RAW_PROMPT,
    RawPrompt,
    ReferenceChoice,
)
from icl_lab.analyses.rows import ResultRow, grouped, mean_row
from icl_lab.config.settings import Neutral
from icl_lab.core.metrics import Metric
from icl_lab.core.prompts import Predictor, Prompts
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.suites import Suite, SuiteSpec
from icl_lab.errors import InputError, WorkError
from icl_lab.models.predictor import with_sites
from icl_lab.models.sites import RESIDUAL
from icl_lab.runs.config import RunConfig
from icl_lab.statistics.intervals import POSITIVE

MAX_PARAMETERS = 2000
PENALTIES = [10.0**power for power in range(-4, 7)]
PARAMETER_ERROR = Metric("parameter_error", POSITIVE, higher_is_better=False)
SHUFFLED_ERROR = replace(PARAMETER_ERROR, name="shuffled_error")


class Probe(Analysis):
    version = 2
    needs = Needs(one_query=True, sites={RESIDUAL})
    reference_choice = ReferenceChoice(
        CONTROLS, any_predictor=False, usual=(RANDOM_WEIGHTS, RAW_PROMPT)
    )
    conditions = ("family", "state", "layer", "split")
    curves_by = ("layer",)

    kind: Literal["probe"] = "probe"
    over: Any = Field(
        None,
        description="For `arithmetic`: the tasks, as `coefficients` or `tasks`. By default, every "
        "combination of the coefficients in a run's training and test tasks.",
    )
    contexts: int = Field(
        10_000,
        ge=20,
        le=10**6,
        description="Prompts: nine tenths fit the probe, and the rest score it.",
    )
    layers: tuple[int, ...] = Field(
        (-1,), description="0 is the embedding, 1 the first block and -1 the last. Empty means all."
    )
    choose_layer: Annotated[bool, Neutral(False)] = Field(
        False,
        description="For `arithmetic`: of `layers`, probe only the one that reads the model's own "
        "training tasks best. Held-out tasks have no say in that choice.",
    )
    states: tuple[Literal["eos", "mean", "decoder"], ...] = Field(
        ("eos",),
        min_length=1,
        description="`eos`: the EOS token's state or, without one, that of the token that answers. "
        "`mean`: the mean over the tokens. `decoder`: a decoder's, as it starts the answer.",
    )
    shuffled: bool = Field(True, description="Whether to fit a probe to shuffled labels too.")

    @field_validator("states", mode="before")
    @classmethod
    def _in_any_case(cls, given: Any) -> Any:
        return [str(name).casefold() for name in given] if isinstance(given, list) else given

    def check(self, config: RunConfig) -> None:
        super().check(config)
        self.check_targets(config.data)

    def check_targets(self, task: Any) -> None:
        """Refuse a task whose prompts carry nothing that this probe could read."""
        if self.over is not None:
            raise InputError(f"over lists whole-numbered tasks, which {task.kind} does not have")
        if self.choose_layer:
            raise InputError(f"choose_layer needs held-out tasks, which {task.kind} does not list")
        for suite in task.suites(SuiteSpec(self.kind, 2, 1)):
            parameters = next(suite.batches()).parameters
            if parameters is None or not 0 < parameters.shape[1] <= MAX_PARAMETERS:
                raise InputError(
                    f"a probe needs prompts that carry 1 to {MAX_PARAMETERS:,} parameters, "
                    f"which those of {suite.name} do not"
                )

    def check_before_scoring(self, config: RunConfig) -> None:
        super().check_before_scoring(config)
        readable = config.model.state_layers(config.trained_on)
        for state in self.states:
            if not (layers := readable.get(state)):
                raise InputError(f"states has {state}, which this kind of model lacks")
            allowed = {*layers, *range(-len(layers), 0)}
            if outside := [layer for layer in self.layers if layer not in allowed]:
                raise InputError(
                    f"layers has {outside[0]}, but the model has {layers[-1]} to probe"
                )

    def suites(self, task: Any) -> Iterator[Suite]:
        return task.suites(SuiteSpec(self.kind, self.contexts, 1))

    def raw_features(self, prompts: Prompts, task: Any) -> Tensor:
        """Return the prompt's own numbers, which `raw_prompt` has in place of a model's state."""
        return torch.cat([part.flatten(1) for part in prompts.inputs], 1)

    def features(
        self, predictor: Predictor, batches: Sequence[Prompts], task: Any
    ) -> Iterator[tuple[ResultRow, Tensor]]:
        """Yield each set of features to probe, [prompts, width], after its state and layer."""
        if isinstance(predictor, RawPrompt):
            yield {}, torch.cat([self.raw_features(prompts, task) for prompts in batches]).float()
            return
        model, features = with_sites(predictor), defaultdict(list)
        for prompts in batches:
            states = model.states(prompts)
            for state in dict.fromkeys(self.states):
                known = list(states[state])
                for layer in sorted({known[n] if n < 0 else n for n in self.layers or known}):
                    features[state, layer].append(states[state][layer])
        for (state, layer), parts in features.items():
            yield {"state": state, "layer": layer}, torch.cat(parts).to(model.network.device)

    def score(self, predictor: Predictor, suite: Suite, task: Any) -> pd.DataFrame:
        """Return a row for each prompt that a probe was not fitted on."""
        batches, tables = list(suite.batches()), []
        truth = torch.cat([prompts.parameters for prompts in batches])
        fitted = len(truth) - len(truth) // 10
        order = Stream(SHARED_SEED, "probe/shuffled").permutation(fitted)
        for where, states in self.features(predictor, batches, task):
            errors = {PARAMETER_ERROR.name: read_parameters(states, truth[:fitted], truth[fitted:])}
            if self.shuffled:
                errors[SHUFFLED_ERROR.name] = read_parameters(states, truth[order], truth[fitted:])
            tables.append(pd.DataFrame(errors).reset_index(names="context").assign(**where))
        return pd.concat(tables)

    def summarise(self, scores: pd.DataFrame, task: Any) -> Iterator[ResultRow]:
        for where, part in grouped(scores, *self.conditions):
            for metric in (PARAMETER_ERROR, SHUFFLED_ERROR):
                if metric.name in part:
                    yield mean_row(metric, part[metric.name], **where)

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        experiment = experiment.with_suites().where(metric=PARAMETER_ERROR.name)
        panels = [
            replace(panel, title=f"{suite}: {panel.title} state")
            for suite, part in experiment.split("suite")
            for panel in part.panels("state", limits=(0, 1.2))
        ]
        caption = "A linear probe's error on the true parameters: 0 is exact, and 1 reads nothing."
        if experiment.models["layer"].nunique() > 1:
            yield Curves(f"{caption} {BANDS}", panels, "layer", LAYER, name="layers")
        else:
            yield Dots(caption, panels, name="layers")


def read_parameters(features: Tensor, known: Tensor, unseen: Tensor) -> Any:
    """Fit ridge regression from the first rows of `features` to the `known` parameters. Return each
    later row's squared error on the `unseen` ones, divided by that of always answering the mean."""
    from sklearn.linear_model import RidgeCV  # slow to import
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import StandardScaler
    from threadpoolctl import threadpool_limits

    if not features.isfinite().all():
        raise WorkError("the model's states are not finite")
    fitted, rest = (
        part.cpu().double().numpy() for part in features.split([len(known), len(unseen)])
    )
    with threadpool_limits(torch.get_num_threads()):
        probe = make_pipeline(StandardScaler(), RidgeCV(PENALTIES)).fit(
            fitted, known.double().numpy()
        )
        read = torch.from_numpy(probe.predict(rest)).view(unseen.shape)
    spread = (unseen - known.double().mean(0)).square().mean()
    return ((read - unseen).square().mean(1) / spread).numpy()
