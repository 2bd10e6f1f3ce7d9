"""Give one head the output that it has on a donor prompt, which has the same inputs under another
function. `patching_effect` is how far the answer then moves to the donor's: 0 not at all, and 1 the
whole way. It is measured on the logit of the model's answer to the donor, less that of its own
answer, or on a real label itself. Its null, `random_effect`, changes the head by as much in a
random direction. `head_patching` lets the change take every path, and `path_patching` only those
that reach a `receiver` through no other head (Wang et al., 2022)."""

from abc import abstractmethod
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from itertools import combinations
from typing import Literal, Self

import pandas as pd
import torch
from pydantic import Field, NonNegativeInt
from torch import Tensor

from icl_lab.analyses.ablation import head_columns, layer_names
from icl_lab.analyses.base import Analysis
from icl_lab.analyses.charts import Chart, Experiment, Heatmaps, result_heatmap
from icl_lab.analyses.heads import CORRELATIONS, correlations
from icl_lab.analyses.needs import Needs
from icl_lab.analyses.references import NO_REFERENCES
from icl_lab.analyses.rows import ResultRow, grouped, mean_row, row
from icl_lab.core.capabilities import donor_pairs
from icl_lab.core.metrics import PERCENT, Metric, as_table, number_contexts
from icl_lab.core.prompts import Predictor, Prompts
from icl_lab.core.spaces import Space, Tokens
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.suites import PairedSuite, Suite, SuiteSpec
from icl_lab.core.task import Task
from icl_lab.errors import InputError, located, unknown
from icl_lab.models.predictor import ModelPredictor, with_sites
from icl_lab.models.sites import HEADS, PATTERN, Hook, SiteMap, role_of
from icl_lab.runs.config import RunConfig

QUERIES = 20
FEWEST_HEADS_TO_CORRELATE = 4  # without the top one, fewer would always correlate at ±1
EFFECT, RANDOM_EFFECT, TOP_HEAD_EFFECT = (
    Metric(name, unit=PERCENT) for name in ("patching_effect", "random_effect", "top_head_effect")
)
# Across heads, of two suites' effects. The last two are controls, as in `heads`.
EFFECT_CORRELATIONS = Metric("effect_correlation", (-1, 1)), *CORRELATIONS[1:]
GAP = "gap"  # a column of scores: how far the donor's outputs lie from the recipient's


@dataclass(frozen=True)
class Pass:
    """What a model did on a batch of prompts, with nothing patched."""

    model: ModelPredictor
    prompts: Prompts
    outputs: Tensor
    heads: dict[str, Tensor]  # by site

    @classmethod
    def of(cls, model: ModelPredictor, prompts: Prompts) -> Self:
        heads: dict[str, Tensor] = {}
        hooks = {site: partial(_keep, heads, site) for site in model.network.site_map.heads}
        return cls(model, prompts, model.with_hooks(hooks).run_once(prompts), heads)

    def again(self, hooks: Mapping[str, Hook]) -> Tensor:
        """Return the outputs of another pass over the same prompts, with `hooks`."""
        return self.model.with_hooks(hooks).run_once(self.prompts)


class PatchesHeads(Analysis):
    """The base of both analyses. They differ in the paths that a patched head's change may take."""

    needs = Needs(sites={HEADS})
    reference_choice = NO_REFERENCES
    conditions = ("family", "split", "layer", "head")
    curves_by = ("layer", "head")

    contexts: int = Field(100, ge=4, le=10**6, description="The number of pairs of prompts.")

    @abstractmethod
    def patched_outputs(self, clean: Pass, site: str, heads: Tensor) -> Tensor:
        """Return the outputs on the recipients, with `heads` in place of what `site` held."""

    @property
    @abstractmethod
    def paths(self) -> str:
        """Those paths, in words for a caption."""

    def senders(self, site_map: SiteMap) -> list[str]:
        """Return the sites whose heads are patched: the first so many layers'."""
        return list(site_map.heads)

    def check(self, config: RunConfig) -> None:
        super().check(config)
        if not (config.data.context_points or isinstance(config.data.x_space, Tokens)):
            raise InputError(f"{self.kind} changes the labels of examples, and this run has none")

    def suites(self, task: Task) -> Iterator[PairedSuite]:
        return donor_pairs(task, SuiteSpec("head_patching", self.contexts, QUERIES))

    def score(self, predictor: Predictor, suite: Suite, task: Task) -> pd.DataFrame:
        assert isinstance(suite, PairedSuite)
        model, by_head = with_sites(predictor), defaultdict(list)
        for batch, (recipients, donors) in enumerate(suite.pairs()):
            # A model that writes in steps is fed its targets, so both must have the same ones.
            donors = donors.with_tensors(targets=recipients.targets)
            clean, donor = Pass.of(model, recipients), Pass.of(model, donors)
            moved = partial(_moved, clean, _towards(donor.outputs, clean.outputs, task.y_space))
            stream, gap = Stream(SHARED_SEED, "random directions", batch), moved(donor.outputs)
            for layer, site in enumerate(self.senders(model.network.site_map)):
                own, theirs = clean.heads[site], donor.heads[site]
                at_random = own + _in_random_directions(theirs - own, stream)
                for head in range(own.shape[2]):
                    scores = {GAP: gap}
                    for metric, source in ((EFFECT, theirs), (RANDOM_EFFECT, at_random)):
                        patched = _with_heads_of(source, [head], own)
                        scores[metric.name] = moved(self.patched_outputs(clean, site, patched))
                    by_head[site, layer, head].append(as_table(scores, {}))
        return pd.concat(
            number_contexts(tables).assign(**head_columns(*head))
            for head, tables in by_head.items()
        )

    def summarise(self, scores: pd.DataFrame, task: Task) -> Iterator[ResultRow]:
        suites = list(grouped(scores, "family", "split"))
        for suite, of_suite in suites:
            heads = list(grouped(of_suite, "layer", "head"))
            for metric in (EFFECT, RANDOM_EFFECT):
                for head, part in heads:
                    yield mean_row(metric, _shares_of_gap(part, metric), **suite, **head)
            # Half of the contexts choose the top head, and the other half score it.
            half = of_suite["context"].nunique() // 2
            top = max((part for _, part in heads), key=lambda one: one[EFFECT.name][:half].sum())
            yield mean_row(TOP_HEAD_EFFECT, _shares_of_gap(top.iloc[half:], EFFECT), **suite)

        for (first, of_first), (second, of_second) in combinations(suites, 2):
            effects = [
                part.pivot(index="context", columns=["layer", "head"], values=EFFECT.name)
                for part in (of_first, of_second)
            ]
            if effects[0].shape[1] >= FEWEST_HEADS_TO_CORRELATE:
                estimates = correlations(*(table.to_numpy() for table in effects))
                both: ResultRow = {key: f"{first[key]}+{second[key]}" for key in first}
                yield from map(partial(row, **both), EFFECT_CORRELATIONS, estimates)

    def metric_names(self, task: Task) -> list[str]:
        return [one.name for one in (EFFECT, RANDOM_EFFECT, TOP_HEAD_EFFECT, *EFFECT_CORRELATIONS)]

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        caption = (
            "One head is given its output on a donor prompt, and the change takes "
            f"{self.paths}. Shown is how far the answer moves to the donor's, where 100% is the "
            "whole way. The null is a change of the same size in a random direction. A value in "
            "grey has an interval that holds zero. A dash means that the model answers nearly "
            "every donor as it does the clean prompt, which leaves nothing to move."
        )
        titles = {EFFECT.name: "patched", RANDOM_EFFECT.name: "null"}
        rows = experiment.with_suites().models.dropna(subset="head")
        for (run, (seed,)), of_model in rows.groupby(["predictor", "seeds"], sort=False):
            largest = max(10, EFFECT.scale * of_model["value"].abs().max())
            grids = [
                result_heatmap(f"{suite}: {titles[metric]}", part, "layer", "head", largest)
                for (suite, metric), part in of_model.groupby(["suite", "metric"], sort=False)
            ]
            yield Heatmaps(
                caption + layer_names(experiment.scores[run]),
                grids,
                "head",
                "layer",
                "% of the way",
                name=f"{run}-seed{seed}",
                title=f"{run}, seed {seed}",
                columns=4 if len(grids) == 4 else 2,
            )


class HeadPatching(PatchesHeads):
    kind: Literal["head_patching"] = "head_patching"

    @property
    def paths(self) -> str:
        return "every path"

    def patched_outputs(self, clean: Pass, site: str, heads: Tensor) -> Tensor:
        return clean.again({site: lambda _: heads})


class PathPatching(PatchesHeads):
    kind: Literal["path_patching"] = "path_patching"
    receiver: str | None = Field(
        None,
        description="The site at which the paths end, such as `layers.1.k` or `layers.2.mlp`. Only "
        "the heads before it are patched. `null` is the model's output.",
    )
    receiver_heads: tuple[NonNegativeInt, ...] = Field(
        (), description="Which of that site's heads receive. Empty means the whole site."
    )

    @property
    def paths(self) -> str:
        heads = ", ".join(map(str, self.receiver_heads))
        end = (self.receiver or "the output") + (f" (head {heads})" if heads else "")
        return f"only the paths that reach {end} through no other head"

    def senders(self, site_map: SiteMap) -> list[str]:
        in_order = list(site_map.shapes)
        earlier = in_order[: in_order.index(self.receiver)] if self.receiver else in_order
        return [site for site in earlier if site in site_map.heads]

    def check(self, config: RunConfig) -> None:
        super().check(config)
        site_map = config.site_map()
        if self.receiver and self.receiver not in site_map.shapes:
            with located("receiver"):
                raise unknown("site", self.receiver, site_map.shapes)
        if not self.senders(site_map):
            raise InputError(f"no head comes before the receiver {self.receiver}")
        if not self.receiver_heads:
            return
        shape = site_map.shapes.get(self.receiver or "", ())
        if not self.receiver or len(shape) != 4 or role_of(self.receiver) == PATTERN:
            raise InputError(
                "receiver_heads needs a receiver of shape [batch, tokens, heads, head width], "
                "such as layers.1.k"
            )
        if (head := max(self.receiver_heads)) >= shape[2]:
            raise InputError(f"receiver_heads has {head}, and the last head is {shape[2] - 1}")

    def patched_outputs(self, clean: Pass, site: str, heads: Tensor) -> Tensor:
        """Hold every other head at its clean output, and let the MLPs and norms respond. Then give
        a clean pass what the receiver held in that one."""
        held = {name: partial(_copy_of, own) for name, own in (clean.heads | {site: heads}).items()}
        if not self.receiver:
            return clean.again(held)
        kept: dict[str, Tensor] = {}
        clean.again(held | {self.receiver: partial(_keep, kept, self.receiver)})
        received, which = kept[self.receiver], list(self.receiver_heads)
        hook = partial(_with_heads_of, received, which) if which else partial(_copy_of, received)
        return clean.again({self.receiver: hook})


def _towards(donor: Tensor, own: Tensor, labels: Space) -> Tensor:
    """Return the direction in which the outputs `own` become more like the `donor`'s, in their
    shape. It is zero for a query on which both give the same class or token."""
    if own.ndim == 2:  # [batch, queries]: a real label, or the logit of label 1
        counts = (donor > 0) != (own > 0) if labels.logit_shape() == () else 1
        return (donor - own).sign() * counts
    theirs, ours = donor.argmax(-1, keepdim=True), own.argmax(-1, keepdim=True)
    counts = theirs != ours
    if own.ndim == 4:  # [batch, queries, places, symbols]: later symbols would follow the first
        counts &= counts.cumsum(2) == 1
    return torch.zeros_like(own).scatter_(-1, theirs, 1).scatter_(-1, ours, -1) * counts


def _moved(clean: Pass, direction: Tensor, outputs: Tensor) -> Tensor:
    """Return how far `outputs` lie from the clean ones along `direction`, for each context."""
    by_query = ((outputs - clean.outputs) * direction).reshape(*direction.shape[:2], -1).sum(-1)
    return clean.prompts.mean_over_queries(by_query.cpu().double())


def _shares_of_gap(scores: pd.DataFrame, metric: Metric) -> pd.Series:
    """Return a number for each context that has a gap. Their mean is the summed movement over the
    summed gap, and their spread gives that ratio's interval (the delta method). A mean of each
    context's own ratio would be ruled by the smallest gaps."""
    scores = scores[scores[GAP] != 0]
    moved, gap = scores[metric.name], scores[GAP]
    ratio = moved.mean() / gap.mean()
    return ratio + (moved - ratio * gap) / gap.mean()


def _in_random_directions(vectors: Tensor, stream: Stream) -> Tensor:
    """Return vectors of the same lengths along the last axis."""
    noise = stream.normal(*vectors.shape).to(vectors)
    return torch.nn.functional.normalize(noise, dim=-1) * vectors.norm(dim=-1, keepdim=True)


def _with_heads_of(source: Tensor, which: list[int], heads: Tensor) -> Tensor:
    heads = heads.clone()  # [batch, tokens, heads, head width]
    heads[:, :, which] = source[:, :, which]
    return heads


# Both hooks copy, since a user's model may go on to change an activation in place.


def _keep(kept: dict[str, Tensor], site: str, activation: Tensor) -> None:
    kept[site] = activation.clone()


def _copy_of(replacement: Tensor, _activation: Tensor) -> Tensor:
    return replacement.clone()
