"""Does a task fit into one vector? The vector is what a context adds to the residual stream of the
token that answers, on average over several prompts of that task. It is added, at one layer, to
prompts that have no examples and new queries. The controls are another task's vector, no vector,
and a real context."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import Literal

import pandas as pd
from pydantic import Field
from torch import Tensor

from icl_lab.analyses.by_suite import SuiteAnalysis, by_suite
from icl_lab.analyses.charts import BANDS, LAYER, Chart, Curves, Experiment, Panel
from icl_lab.analyses.needs import Needs
from icl_lab.analyses.references import NO_REFERENCES
from icl_lab.analyses.rows import ResultRow, grouped, mean_row
from icl_lab.core.answers import Answers
from icl_lab.core.capabilities import HasDonorPairs
from icl_lab.core.prompts import Points, Predictor, ask
from icl_lab.core.suites import Suite
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.models.predictor import ModelPredictor, with_sites
from icl_lab.models.sites import RESIDUAL, Place
from icl_lab.runs.config import RunConfig

OWN, ANOTHER, NONE, CONTEXT = "own vector", "another task's", "no vector", "real context"


class TaskVector(SuiteAnalysis):
    needs = Needs(labelled_points=True, sites={RESIDUAL})
    reference_choice = NO_REFERENCES
    conditions = ("family", "split", "given", "layer")
    curves_by = ("layer",)

    kind: Literal["task_vector"] = "task_vector"
    contexts: int = Field(
        200, ge=2, le=10**4, description="The number of tasks, each with its own vector."
    )
    queries: int = Field(
        10, ge=1, le=1000, description="The number of queries that a vector is tested on."
    )
    donors: int = Field(
        16, ge=1, le=1000, description="The number of prompts that a vector is the mean of."
    )

    def check(self, config: RunConfig) -> None:
        super().check(config)
        if not config.data.context_points:
            raise InputError("a task vector comes from examples, and this run's prompts have none")
        if not isinstance(config.data, HasDonorPairs):
            raise InputError(
                f"task_vector needs a new function in each prompt, which {config.data.kind} lacks"
            )
        if any(suite.has_ordered_points() for suite in super().suites(config.data)):
            raise InputError(
                f"task_vector needs independent points, and those of {config.data.kind} may come "
                "in an order. If a task of yours has none, give its class `independent = True`"
            )

    def suites(self, task: Task) -> Iterator[Suite]:
        """Yield suites in which a row is one task's: all its donors' contexts end to end, their
        queries, and then the test's queries."""
        spec = self.spec(self.donors * task.context_points)
        return task.suites(replace(spec, queries=self.donors + self.queries))

    def score(self, predictor: Predictor, suite: Suite, task: Task) -> pd.DataFrame:
        model, rows = with_sites(predictor), list[ResultRow]()
        prompts = [batch.rows([row]) for batch in suite.batches() for row in range(len(batch.x))]
        vectors = [self._vectors(model, prompt) for prompt in prompts]
        for index, prompt in enumerate(prompts):
            another = vectors[index - 1 if index else 1]
            rows += self._tested(model, suite, prompt, vectors[index], another)
        table = pd.DataFrame(rows).astype({"layer": "Int64"})
        return table.assign(context=table.groupby(["given", "layer"], dropna=False).cumcount())

    def _vectors(self, model: ModelPredictor, prompt: Points) -> dict[int, Tensor]:
        """Return the task vector at each layer: the donors' mean state with their contexts, minus
        that without."""
        x, y = (part[0].unflatten(0, (self.donors, -1)) for part in (prompt.x, prompt.y))
        asked = prompt.queries[0, : self.donors, None], prompt.targets[0, : self.donors, None]
        donors = Points(x, y, y, *asked)
        with_context, without = (_mean_states(model, p) for p in (donors, donors.first_points(0)))
        return {layer: with_context[layer] - without[layer] for layer in without}

    def _tested(
        self,
        model: ModelPredictor,
        suite: Suite,
        prompt: Points,
        own: dict[int, Tensor],
        another: dict[int, Tensor],
    ) -> Iterator[ResultRow]:
        later = slice(self.donors, None)
        test = replace(prompt, queries=prompt.queries[:, later], targets=prompt.targets[:, later])
        test = test.first_points(prompt.context_length // self.donors)
        metric = suite.metric
        assert metric.score

        for place in _answer_places(model, 0):
            for given, vectors in ((OWN, own), (ANOTHER, another)):
                patched = model.with_hooks({place.site: partial(_add, place, vectors[place.layer])})
                score = metric.score(test, _without_examples(patched, test))
                yield {"given": given, "layer": place.layer, metric.name: score.item()}
        for given, answers in ((NONE, _without_examples(model, test)), (CONTEXT, ask(model, test))):
            yield {"given": given, "layer": None, metric.name: metric.score(test, answers).item()}

    def summarise(self, scores: pd.DataFrame, task: Task) -> Iterator[ResultRow]:
        for suite, of_suite in by_suite(scores, self.suites(task)):
            name = suite.metric.name
            for where, part in grouped(of_suite.dropna(subset="layer"), "given", "layer"):
                where["layer"] = int(where["layer"])
                yield mean_row(suite.metric, part[name], **suite.conditions, **where)
            for where, part in grouped(of_suite[of_suite["layer"].isna()], "given"):
                yield mean_row(suite.metric, part[name], **suite.conditions, **where)

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        caption = (
            "Points with no examples, with a vector added to the answering token at one layer. "
            f"The level lines are the same model with no vector, and with a real context. {BANDS}"
        )
        for run, of_run in experiment.with_suites().split("predictor"):
            panels = [
                Panel(suite, part.models.assign(predictor=part.models["given"]), log=False)
                for suite, part in of_run.split("suite")
            ]
            yield Curves(caption, panels, "layer", LAYER, name=run, title=run)


def _answer_places(model: ModelPredictor, points: int) -> list[Place]:
    network = model.network
    return [place for place in network.places(points) if place.tokens == network.answer_tokens]


def _mean_states(model: ModelPredictor, prompts: Points) -> dict[int, Tensor]:
    """Return the answering tokens' mean state at each layer, [tokens, width]."""
    places = _answer_places(model, prompts.x.shape[1])
    states = model.activations([place.site for place in places], prompts)
    return {place.layer: states[place.site][:, place.span].mean(0) for place in places}


def _without_examples(model: ModelPredictor, prompt: Points) -> Answers:
    """Answer one row's queries, each as a prompt of its own with no context."""
    alone = prompt.first_points(0).rows([0] * prompt.queries.shape[1])
    return Answers(model.predict(alone.x, alone.y, prompt.queries.transpose(0, 1)).predictions.T)


def _add(place: Place, vector: Tensor, activation: Tensor) -> Tensor:
    activation = activation.clone()
    activation[:, place.span] += vector
    return activation
