"""Patch one prompt's activations into another that has the same inputs and other labels. Of the
queries on which the model answers the two apart, how many then get the donor's answer? A real
number counts as the answer that it is nearer to. An arithmetic donor has a training task or a test
task, and its recipient a training task. Where a query's token also holds the last example, both
prompts have the same last example. `task_vector` patches prompts that have no examples."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Annotated, Literal

import pandas as pd
import torch
from pydantic import Field
from torch import Tensor

from icl_lab.analyses.base import Analysis
from icl_lab.analyses.charts import LAYER, WHOLE_RANGE, Chart, Curves, Experiment
from icl_lab.analyses.needs import Needs
from icl_lab.analyses.references import NO_REFERENCES
from icl_lab.analyses.rows import ResultRow, grouped, mean_row
from icl_lab.config.settings import Neutral
from icl_lab.core.capabilities import donor_pairs
from icl_lab.core.metrics import Metric, share_among
from icl_lab.core.prompts import Points, Predictor, ask
from icl_lab.core.suites import PairedSuite, Suite, SuiteSpec
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.models.predictor import ModelPredictor, with_sites
from icl_lab.models.sites import RESIDUAL, Place
from icl_lab.runs.config import RunConfig

QUERIES = 50
FOLLOWS, KEEPS = Metric.share("follows_donor"), Metric.share("keeps_own")


class Patching(Analysis):
    needs = Needs(labelled_points=True, sites={RESIDUAL})
    reference_choice = NO_REFERENCES
    conditions = ("family", "split", "tokens", "layer")
    curves_by = ("layer",)

    kind: Literal["patching"] = "patching"
    contexts: int = Field(200, ge=2, le=10**6, description="The number of pairs of prompts.")
    decoder: Annotated[bool, Neutral(False)] = Field(
        False,
        description="`encoder_decoder` only. Also patch each decoder block: what its "
        "cross-attention reads, and its residual stream.",
    )

    def check(self, config: RunConfig) -> None:
        super().check(config)
        if self.decoder and "decoder" not in config.model.state_layers(config.trained_on):
            raise InputError("decoder is for an encoder_decoder, which this model is not")
        if config.model.form == "paired" and config.data.context_points < 2:
            raise InputError(
                "patching needs two examples, since a query's token holds the last one"
            )

    def suites(self, task: Task) -> Iterator[PairedSuite]:
        return donor_pairs(task, SuiteSpec(self.kind, self.contexts, QUERIES))

    def score(self, predictor: Predictor, suite: Suite, task: Task) -> pd.DataFrame:
        assert isinstance(suite, PairedSuite)
        model = with_sites(predictor)
        places = model.network.places(task.context_points)
        if self.decoder:
            places += model.network.decoder_places()
        table = pd.concat(
            _patch_everywhere(model, places, donor, own) for own, donor in suite.pairs()
        )
        contexts = table.groupby(["layer", "tokens"]).cumcount().to_numpy()
        return table.assign(context=contexts).set_axis(contexts)

    def summarise(self, scores: pd.DataFrame, task: Task) -> Iterator[ResultRow]:
        for where, part in grouped(scores, *self.conditions):
            for metric in (FOLLOWS, KEEPS):
                yield mean_row(metric, part[metric.name].dropna(), **where)

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        caption = (
            "Some tokens' residual stream is taken from a donor prompt with other labels. Shown is "
            "how often the answer becomes the donor's, where the two differ. No effect is 0."
        )
        for run, part in experiment.with_suites().where(metric=FOLLOWS.name).split("predictor"):
            rows = part.models.assign(predictor="patched: " + part.models["tokens"])
            panels = replace(part, models=rows).panels("suite", limits=WHOLE_RANGE)
            yield Curves(caption, panels, "layer", LAYER, name=run, title=run)


def _with_same_query_tokens(
    model: ModelPredictor, places: list[Place], donor: Points, recipient: Points
) -> Points:
    """Give the donor its recipient's queries, and as many of its last examples as the model embeds
    in a query's token. Otherwise that token would carry the task before any layer has read it."""
    donor = replace(donor, queries=recipient.queries)
    place = next((place for place in places if (place.layer, place.tokens) == (0, "queries")), None)
    if place is None:
        return donor

    def embedded(prompts: Points) -> Tensor:
        return model.activations([place.site], prompts.first_query())[place.site][:, place.span]

    wanted = embedded(recipient)
    for kept in range(donor.x.shape[1], 0, -1):
        x = torch.cat([donor.x[:, :kept], recipient.x[:, kept:]], 1)
        y = torch.cat([donor.y[:, :kept], recipient.y[:, kept:]], 1)
        if torch.allclose(embedded(shared := replace(donor, x=x, y=y)), wanted, atol=1e-6):
            return shared
    return donor  # this model's embedding reads the whole context, as a layer does


def _patch_everywhere(
    model: ModelPredictor, places: list[Place], donor: Points, recipient: Points
) -> pd.DataFrame:
    donor = _with_same_query_tokens(model, places, donor, recipient)
    # Both prompts go through the same passes, so a site's activations are replayed in order.
    recorded: dict[str, list[Tensor]] = {place.site: [] for place in places}
    recording = model.with_hooks({site: partial(_keep, kept) for site, kept in recorded.items()})
    theirs, own = ask(recording, donor).predictions, ask(model, recipient).predictions
    differ, tables = (theirs - own).abs() > 0, []
    for place in places:
        hook = partial(_patch, place, iter(recorded[place.site]))
        patched = ask(model.with_hooks({place.site: hook}), recipient).predictions
        follows, keeps = patched == theirs, patched == own
        if not model.network.task.y_space.is_discrete:
            lead = (patched - own).abs() - (patched - theirs).abs()
            follows, keeps = lead > 0, lead < 0
        shares = {
            FOLLOWS.name: share_among(follows, differ),
            KEEPS.name: share_among(keeps, differ),
        }
        scores = pd.DataFrame({name: values.numpy() for name, values in shares.items()})
        tables.append(scores.assign(layer=place.layer, tokens=place.tokens))
    return pd.concat(tables)


def _keep(kept: list[Tensor], activation: Tensor) -> None:
    kept.append(activation.clone())  # a user's model may go on to change it in place


def _patch(place: Place, donors: Iterator[Tensor], activation: Tensor) -> Tensor:
    activation = activation.clone()
    activation[:, place.span] = next(donors)[:, place.span]
    return activation
