"""What would the model answer if it stopped at each layer? That layer's residual stream goes
straight to the final norm and the output layer, and the answers get the task's usual scores. In an
encoder-decoder, the layers are the decoder's. A low score does not show that a layer lacks the
answer: it may hold it in a form that the output layer does not read. By default, the task's null
stands beside the model."""

from collections.abc import Iterator
from typing import Literal

import pandas as pd
from pydantic import Field
from torch import Tensor

from icl_lab.analyses.by_suite import SuiteAnalysis, metrics_of
from icl_lab.analyses.charts import BANDS, LAYER, Chart, Curves, Experiment
from icl_lab.analyses.needs import Needs
from icl_lab.analyses.references import ReferenceChoice
from icl_lab.core.prompts import Predictor
from icl_lab.core.suites import CEILING, Suite
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.models.network import Network
from icl_lab.models.predictor import ModelPredictor
from icl_lab.models.sites import RESIDUAL
from icl_lab.runs.config import RunConfig


class LogitLens(SuiteAnalysis):
    needs = Needs(sites={RESIDUAL})
    reference_choice = ReferenceChoice((CEILING,), usual=lambda task: (task.null,))
    conditions = ("family", "split", "layer")
    curves_by = ("layer",)

    kind: Literal["logit_lens"] = "logit_lens"
    contexts: int = Field(200, ge=2, le=10**6, description="The number of test contexts.")
    queries: int = Field(
        10, ge=1, le=10**5, description=SuiteAnalysis.model_fields["queries"].description
    )

    def check(self, config: RunConfig) -> None:
        super().check(config)
        site_map = config.site_map()
        if len(site_map.residuals) < 2:
            raise InputError(
                f"{self.kind} needs the residual stream at two layers or more, "
                f"and a model of kind {config.model.kind} shows one"
            )
        if "decoder" in config.model.state_layers(config.trained_on):
            return  # its decoder's stream alone is read, which has one shape throughout
        shapes, (*earlier, last) = site_map.shapes, site_map.residuals.values()
        for site in earlier:
            if shapes[site] != shapes[last]:
                raise InputError(
                    f"{self.kind} puts {site} in place of {last}, but their tokens and widths are "
                    f"{list(shapes[site][1:])} and {list(shapes[last][1:])}"
                )

    def score(self, predictor: Predictor, suite: Suite, task: Task) -> pd.DataFrame:
        if not isinstance(predictor, ModelPredictor):  # a reference has no layers
            return suite.score(predictor)
        stream = _stream_of_output(predictor.network)
        *_, last = stream.values()
        return pd.concat(
            suite.score(_skipping(predictor, site, last)).assign(layer=layer)
            for layer, site in stream.items()
        )

    def metric_names(self, task: Task) -> list[str]:
        return metrics_of(self.suites(task))

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        experiment = experiment.with_suites().where(metric=experiment.metrics[0].name)
        caption = f"The score if the output layer read each layer's residual stream. {BANDS}"
        yield Curves(caption, experiment.panels("suite"), "layer", LAYER)


def _stream_of_output(network: Network) -> dict[int, str]:
    """Return the sites of the residual stream that the output layer reads, by layer."""
    places = network.decoder_places()
    of_decoder = {place.layer: place.site for place in places if place.tokens == "decoder"}
    return of_decoder or network.site_map.residuals


def _skipping(model: ModelPredictor, site: str, last: str) -> ModelPredictor:
    """Return the model with what `site` holds in place of what the `last` site holds."""
    if site == last:
        return model
    kept: list[Tensor] = []
    return model.with_hooks({site: lambda h: kept.append(h.clone()), last: lambda _: kept.pop()})
