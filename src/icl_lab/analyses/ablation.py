"""A classifier with some attention heads ablated, which is a predictor again."""

from collections.abc import Iterable
from functools import partial
from itertools import product

import torch
from torch import Tensor

from icl_lab.data.functions import FunctionData
from icl_lab.data.points import TEST_BATCH
from icl_lab.data.prompts import Predictor, ask
from icl_lab.data.streams import SHARED_SEED, Stream
from icl_lab.errors import InputError
from icl_lab.models.functions.settings import TransformerModel
from icl_lab.models.functions.transformer import Transformer
from icl_lab.models.predictor import ModelPredictor
from icl_lab.runs.config import RunConfig

ABLATION = "A head's output becomes zero, or its mean at that position over 200 whole prompts."
MEAN_BATCHES = 8

Head = tuple[int, int]  # its layer, and its number there


def heads_of(name: str, config: RunConfig) -> list[Head]:
    if not isinstance(config.model, TransformerModel):
        raise InputError(f"it needs the lab's own sites, which the model of {name} lacks")
    return list(product(range(config.model.layers), range(config.model.heads)))


def head_count(config: RunConfig) -> int:
    return len(heads_of("a run", config))


class Ablator:
    """Replaces heads before the output projection mixes them with the others."""

    def __init__(self, predictor: Predictor, data: FunctionData, ablation: str) -> None:
        network = getattr(predictor, "network", None)
        if not (isinstance(predictor, ModelPredictor) and isinstance(network, Transformer)):
            raise InputError("ablation needs a predictor with named sites")
        self.predictor, shape = predictor, network.settings
        self.heads: list[Head] = list(product(range(shape.layers), range(shape.heads)))
        self.sites = [f"layers.{layer}.heads" for layer in range(shape.layers)]
        self.means = self._means(data) if ablation == "mean" else {}

    def _means(self, data: FunctionData) -> dict[str, Tensor]:
        """By site, [tokens, heads, head width]. The last token is the query's."""
        sums: dict[str, Tensor] = {}

        def add(site: str, heads: Tensor) -> None:
            sums[site] = heads.sum(0) + sums.get(site, 0)

        reading = self.predictor.with_hooks({site: partial(add, site) for site in self.sites})
        for step in range(MEAN_BATCHES):
            ask(reading, data.sample(TEST_BATCH, Stream(SHARED_SEED, "mean ablation", step)))
        return {site: total / (MEAN_BATCHES * TEST_BATCH) for site, total in sums.items()}

    def without(self, group: Iterable[Head]) -> ModelPredictor:
        """With means, it answers contexts of the training length alone."""
        by_site: dict[str, list[int]] = {}
        for layer, head in group:
            by_site.setdefault(self.sites[layer], []).append(head)
        hooks = {site: partial(self._replace, site, which) for site, which in by_site.items()}
        return self.predictor.with_hooks(hooks)

    def _replace(self, site: str, which: list[int], heads: Tensor) -> Tensor:
        heads = heads.clone()  # [batch, tokens, heads, head width]
        if (means := self.means.get(site)) is None:
            heads[:, :, which] = 0
        else:  # every query stands where the one of a training prompt does
            places = torch.arange(heads.shape[1], device=heads.device).clamp_max(len(means) - 1)
            heads[:, :, which] = means[places][:, which]
        return heads
