"""A model with some heads ablated, which is a predictor again."""

from collections.abc import Iterable
from functools import partial

import pandas as pd
import torch
from torch import Tensor

from icl_lab.analyses.needs import fixed_queries
from icl_lab.analyses.rows import ResultRow
from icl_lab.core.metrics import Metric
from icl_lab.core.prompts import Predictor
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.errors import InputError
from icl_lab.models.predictor import ModelPredictor, with_sites
from icl_lab.models.sites import HEADS, SiteMap
from icl_lab.runs.config import RunConfig

ABLATION = "A head's output becomes zero, or its mean at that position over 200 whole prompts."
MEAN_BATCHES, MEAN_BATCH_SIZE = 8, 25

Head = tuple[int, int]  # a layer, and a head's number in it


def heads_in(site_map: SiteMap) -> list[Head]:
    """List a model's heads. Layers are numbered as a pass meets them, so a decoder's follow its
    encoder's."""
    counts = site_map.heads.values()
    return [(layer, head) for layer, count in enumerate(counts) for head in range(count)]


def head_columns(site: str, layer: int, head: int) -> ResultRow:
    """Return the columns that name a head in scores. They have its site, if that is unusual."""
    if site == f"layers.{layer}.{HEADS}":
        return {"layer": layer, "head": head}
    return {"layer": layer, "head": head, "site": site.removesuffix(f".{HEADS}")}


def layer_names(scores: pd.DataFrame) -> str:
    """Return a caption's sentence on the sites in `head_columns`, if there are any."""
    if "site" not in scores:
        return ""
    return f" From 0, the layers are {', '.join(scores['site'].unique())}."


def harm_metric(metric: Metric) -> Metric:
    """Return the metric of how much worse a score gets, such as `accuracy_drop` or `error_rise`."""
    return metric.difference(f"{metric.name}_{'drop' if metric.higher_is_better else 'rise'}")


def harm(metric: Metric, before: pd.Series, after: pd.Series) -> pd.Series:
    """Return how much worse each score has got."""
    return before - after if metric.higher_is_better else after - before


def check_ablation(ablation: str, config: RunConfig) -> None:
    """Refuse to hold heads at their means where a prompt cannot end in a single query, or
    where a test's places are not those of training, at which the means are taken."""
    task, trained = config.data, config.trained_on.context_points
    if ablation == "mean" and task.context_points != trained:
        raise InputError(f"heads have means only at the length of training, {trained}: zero them")
    if ablation == "mean" and fixed_queries(task) > 1:
        raise InputError(f"heads can only be zeroed on {task.kind}, which has many queries")


class Ablator:
    """Replaces heads before the output projection mixes them with the others."""

    def __init__(self, predictor: Predictor, ablation: str) -> None:
        self.predictor = with_sites(predictor)
        site_map = self.predictor.network.site_map
        self.sites, self.heads = list(site_map.heads), heads_in(site_map)
        self.means = self._means() if ablation == "mean" else {}
        self.query_tokens = self._query_tokens() if self.means else {}

    def _means(self) -> dict[str, Tensor]:
        """Return each site's mean over prompts with one query, [tokens, heads, head width]."""
        task, sums = self.predictor.network.task, dict[str, Tensor]()
        for step in range(MEAN_BATCHES):
            prompts = task.sample(MEAN_BATCH_SIZE, Stream(SHARED_SEED, "mean ablation", step))
            for site, heads in self.predictor.activations(
                self.sites, prompts.first_query()
            ).items():
                sums[site] = heads.sum(0) + sums.get(site, 0)
        return {site: total / (MEAN_BATCHES * MEAN_BATCH_SIZE) for site, total in sums.items()}

    def _query_tokens(self) -> dict[str, int]:
        """Return how many tokens one more query adds, at each site."""
        one_query = self.predictor.network.example()
        two_queries = one_query.with_tensors(
            queries=one_query.queries[:, [0, 0]], targets=one_query.targets[:, [0, 0]]
        )
        longer = self.predictor.activations(self.sites, two_queries)
        return {site: heads.shape[1] - len(self.means[site]) for site, heads in longer.items()}

    def without(self, group: Iterable[Head]) -> ModelPredictor:
        """Return the model with a `group` of heads ablated. Under mean ablation it answers only
        contexts of the training length."""
        by_site: dict[str, list[int]] = {}
        for layer, head in group:
            by_site.setdefault(self.sites[layer], []).append(head)
        hooks = {site: partial(self._replace, site, which) for site, which in by_site.items()}
        return self.predictor.with_hooks(hooks)

    def _replace(self, site: str, which: list[int], heads: Tensor) -> Tensor:
        heads = heads.clone()  # [batch, tokens, heads, head width]
        if (means := self.means.get(site)) is None:
            heads[:, :, which] = 0
            return heads
        places = torch.arange(heads.shape[1], device=heads.device)
        if each := self.query_tokens[site]:  # every query takes the means of the first one's tokens
            first = len(means) - each
            places[first:] = first + (places[first:] - first) % each
        heads[:, :, which] = means[places][:, which]
        return heads
