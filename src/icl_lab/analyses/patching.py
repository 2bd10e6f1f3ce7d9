"""Patch one prompt's activations into another that has the same inputs and other labels. Of the
queries on which the model answers the two apart, how many then get the donor's answer? An
arithmetic donor has a training task or a test task, and its recipient a training task."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any, Literal

import pandas as pd
from pydantic import Field
from torch import Tensor

from icl_lab.analyses.base import Analysis, refuse_own_model
from icl_lab.analyses.rows import Row, grouped, mean_row
from icl_lab.config.settings import digest
from icl_lab.data.arithmetic import ArithmeticData
from icl_lab.data.functions import FunctionData
from icl_lab.data.prompts import Predictor, Prompts, ask
from icl_lab.data.streams import SHARED_SEED, Stream
from icl_lab.data.tasks import TaskSet
from icl_lab.data.trials import Trial
from icl_lab.errors import InputError
from icl_lab.models.predictor import ModelPredictor
from icl_lab.models.sites import Place
from icl_lab.runs.config import RunConfig
from icl_lab.statistics.metrics import share_among

QUERIES = 50  # on a context of points. Arithmetic has one
Pairs = Iterator[tuple[Prompts, Prompts]]  # donors and recipients


class Patching(Analysis):
    conditions = ("family", "split", "tokens", "layer")

    kind: Literal["patching"] = "patching"
    contexts: int = Field(200, ge=2, le=10**6, description="Pairs of prompts.")
    decoder: bool = Field(
        False,
        description="`encoder_decoder` only. Also patch each decoder block: what its "
        "cross-attention reads, and its residual stream.",
    )

    def unused(self) -> set[str]:
        return super().unused() | (set() if self.decoder else {"decoder"})

    def check(self, configs: Mapping[str, RunConfig]) -> None:
        for name, config in configs.items():
            refuse_own_model(name, config)
            if self.decoder and not config.model.decoder_depth():
                raise InputError(f"decoder is for an encoder_decoder, which {name} is not")

    def key(self, config: RunConfig) -> Any:
        test = getattr(config.data, "test", None)
        return [self.identity(), test and [digest(test.members), test.held_out]]

    def cost(self, config: RunConfig) -> float:
        return 40 * self.contexts * config.prompt_cost(1)

    def _pairs(self, data: FunctionData | ArithmeticData) -> Iterator[tuple[Row, Pairs]]:
        if isinstance(data, FunctionData):
            trial = Trial(self.kind, data, self.contexts, QUERIES)
            for family in data.families:
                both = zip(*(trial.mixed((family, family), part) for part in (0, 1)), strict=True)
                yield {"family": family}, ((donor[0], own[0]) for donor, own in both)
            return
        splits: dict[str, TaskSet] = {"trained": data}
        if data.test:
            splits["held out" if data.test.held_out else "test"] = data.test
        for split, tasks in splits.items():
            stream = Stream(SHARED_SEED, f"{self.kind}/recipients")
            donors = data.test_batches(f"{self.kind}/{split}", tasks, self.contexts)
            yield {"split": split}, ((p, _relabelled(p, data, stream)) for p in donors)

    def score(self, predictor: Predictor, data: FunctionData | ArithmeticData) -> pd.DataFrame:
        if not isinstance(predictor, ModelPredictor):
            raise InputError("patching needs a predictor with named sites")
        tables = []
        for where, pairs in self._pairs(data):
            table = pd.concat(_patch_everywhere(predictor, *pair, self.decoder) for pair in pairs)
            table = table.assign(context=table.groupby(["layer", "tokens"]).cumcount(), **where)
            tables.append(table.set_axis(table["context"].to_numpy()))
        return pd.concat(tables)

    def summarise(self, scores: pd.DataFrame) -> Iterator[Row]:
        for where, part in grouped(scores, *self.conditions):
            for metric in ("follows_donor", "keeps_own"):
                yield mean_row(metric, part[metric].dropna(), **where)


def _relabelled(donor: Prompts, data: ArithmeticData, stream: Stream) -> Prompts:
    tasks = data.table[stream.integers(len(data.table), len(donor.x))]
    return replace(donor, y=data.solve(tasks[:, None], donor.x))


def _patch_everywhere(
    model: ModelPredictor, donor: Prompts, recipient: Prompts, in_decoder: bool
) -> pd.DataFrame:
    places = model.network.places(donor.x.shape[1])
    if in_decoder:
        places += model.network.decoder_places()
    # Both prompts go through the same passes, so a site's activations are replayed in order.
    recorded: dict[str, list[Tensor]] = {place.site: [] for place in places}
    recording = model.with_hooks({site: found.append for site, found in recorded.items()})
    theirs, own = ask(recording, donor).predictions, ask(model, recipient).predictions
    differ, tables = (theirs - own).abs() > 0, []
    for place in places:
        hook = partial(_patch, place, iter(recorded[place.site]))
        patched = ask(model.with_hooks({place.site: hook}), recipient).predictions
        follows, keeps = (share_among(patched == one, differ).numpy() for one in (theirs, own))
        scores = pd.DataFrame({"follows_donor": follows, "keeps_own": keeps})
        tables.append(scores.assign(layer=place.layer, tokens=place.tokens))
    return pd.concat(tables)


def _patch(place: Place, donors: Iterator[Tensor], activation: Tensor) -> Tensor:
    activation = activation.clone()
    activation[:, place.span] = next(donors)[:, place.span]
    return activation
