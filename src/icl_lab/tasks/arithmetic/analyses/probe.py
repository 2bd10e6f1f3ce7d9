"""The probe on arithmetic, where tasks are few: a classifier names the task, and a regression
reads its a."""

import json
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any, Literal

import numpy as np
import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from icl_lab.analyses.charts import BANDS, LAYER, Chart, Curves, Dots, Experiment, Heatmap, Heatmaps
from icl_lab.analyses.probe import Probe
from icl_lab.analyses.references import (
    CONTROLS,
    RANDOM_WEIGHTS,
    RAW_PROMPT,
    UNTRAINED,
    ReferenceChoice,
)
from icl_lab.analyses.rows import ResultRow, grouped, share_row
from icl_lab.core.metrics import number_contexts
from icl_lab.core.prompts import Predictor, Prompts
from icl_lab.core.streams import SHARED_SEED, Stream
from icl_lab.core.suites import CEILING, Suite
from icl_lab.errors import InputError, WorkError
from icl_lab.tasks.arithmetic.analyses.base import ArithmeticAnalysis
from icl_lab.tasks.arithmetic.analyses.logistic import classify, classify_whitened
from icl_lab.tasks.arithmetic.prompts import Equations
from icl_lab.tasks.arithmetic.references import Enumeration
from icl_lab.tasks.arithmetic.task import ArithmeticTask

MAX_TASKS = 2000
CHOOSING_PROMPTS = 10_000
READS = {"probe_accuracy": "the task", "regression_accuracy": "a, by regression"}


class ArithmeticProbe(ArithmeticAnalysis, Probe):
    needs = replace(Probe.needs, task=ArithmeticTask)
    reference_choice = ReferenceChoice(
        (CEILING, *CONTROLS), any_predictor=False, usual=(CEILING, UNTRAINED, RAW_PROMPT)
    )

    kind: Literal["probe"] = "probe"
    contexts: int = Probe.model_fields["contexts"].default

    def check_targets(self, data: ArithmeticTask) -> None:
        data.check_ancestors_known()
        if not 2 <= (count := len(self.tasks_for(data).members)) <= MAX_TASKS:
            raise InputError(f"a probe needs 2 to {MAX_TASKS:,} tasks, and this run gives {count}")

    def suites(self, data: ArithmeticTask) -> Iterator[Suite]:
        yield self.suite_of(data, self.tasks_for(data), self.kind)

    def raw_features(self, prompts: Prompts, data: ArithmeticTask) -> Tensor:
        """Return the prompt's own digits, each one-hot."""
        places = len(str(max(*map(abs, data.z_range(data)), 10**data.digits))) + 1
        numbers = super().raw_features(prompts, data)
        return F.one_hot(numbers[..., None] // 10 ** torch.arange(places) % 10, 10).flatten(1)

    def score(self, predictor: Predictor, suite: Suite, data: ArithmeticTask) -> pd.DataFrame:
        """Return the task that a probe reads from each held-out prompt. The ceiling has no states,
        and reads the first task that fits a context."""
        batches = list(suite.batches())
        fitted, scored = _described(batches, data)
        if isinstance(predictor, Enumeration):
            contexts = [context for p in batches for context in zip(p.x, p.y, strict=True)]
            best = (predictor.fitting(*context)[0] for context in contexts[len(fitted) :])
            return scored.assign(read=[str(task.tolist()) for task in best])
        candidates = self.features(predictor, batches, data)
        if self.choose_layer:
            candidates = best_layers(candidates, fitted)
        return pd.concat(
            scored.assign(**where, **read_out(states, fitted, self.shuffled))
            for where, states in candidates
        )

    def summarise(self, scores: pd.DataFrame, data: ArithmeticTask) -> Iterator[ResultRow]:
        for where, whole in grouped(scores, "state", "layer"):
            trained, held_out = whole[whole["is_trained"]], whole[~whole["is_trained"]]
            for split, part in (("all", whole), ("trained", trained), ("held out", held_out)):
                for metric, column in (("probe", "read"), ("shuffled", "read_shuffled")):
                    if column in part and len(part):
                        is_right = part[column] == part["task"]
                        yield share_row(f"{metric}_accuracy", is_right, split=split, **where)
            # Of the held-out tasks, only those whose a is new ask a regression for anything new.
            for split, part in (("trained", trained), ("held out", whole[whole["is_new_a"]])):
                if "read_a" in part and len(part):
                    is_right = part["read_a"].round() == part["a"]
                    yield share_row("regression_accuracy", is_right, split=split, **where)

    def charts(self, experiment: Experiment) -> Iterator[Chart]:
        overall = experiment.where(metric="probe_accuracy", split="all")
        has_controls = {UNTRAINED, RANDOM_WEIGHTS} & set(experiment.references["predictor"])
        if not self.choose_layer and overall.models["layer"].nunique() > 1:
            caption = f"How often a linear probe names the task. {BANDS}"
            yield Curves(
                caption, overall.panels("state", limits=(0, 102)), "layer", LAYER, name="layers"
            )
        elif overall.models["state"].nunique() == 1 and has_controls:
            yield _controls(experiment)
        yield _confusions(experiment)


def _described(batches: list[Equations], data: ArithmeticTask) -> tuple[pd.DataFrame, pd.DataFrame]:
    """Return a row for each prompt that a probe is fitted on, and for each that scores it."""
    drawn = [task for prompts in batches for task in prompts.tasks.tolist()]
    trained, first = set(data.seen_tasks), {task[0] for task in data.seen_tasks}
    table = pd.DataFrame(
        {
            "task": list(map(str, drawn)),
            "a": [task[0] for task in drawn],
            "is_trained": [tuple(task) in trained for task in drawn],
            "is_new_a": [task[0] not in first for task in drawn],
        }
    )
    split = len(table) - len(table) // 10
    return table[:split], number_contexts([table[split:]])


def _controls(experiment: Experiment) -> Dots:
    shuffled = experiment.where(metric="shuffled_accuracy").models
    shuffled = shuffled.assign(reference_for=shuffled["predictor"], metric="probe_accuracy")
    references = pd.concat([experiment.references, shuffled.assign(predictor="shuffled labels")])
    experiment = replace(experiment, references=references)
    panels = [
        replace(panel, title=f"{words}: {panel.title}")
        for metric, words in READS.items()
        for panel in experiment.where(metric=metric).panels("split", label="right (%)")
        if panel.title != "all"
    ]
    caption = "The probes beside their controls. The regression is fitted on trained tasks alone."
    return Dots(caption, panels, name="controls")


def _confusions(experiment: Experiment) -> Heatmaps:
    grids, which = [], "the deepest layer probed"
    for run, scores in experiment.scores.items():
        state = scores["state"].iloc[0]
        part = scores[scores["state"] == state]
        title = experiment.marked(run)
        if "chosen_layer" in part:
            title, which = f"{title}, layer {part['chosen_layer'].iloc[0]}", "the chosen layer"
        else:
            part = part[part["layer"] == part["layer"].max()]
        tasks = sorted({*part["task"], *part["read"]}, key=json.loads)
        shares = pd.crosstab(part["task"], part["read"], normalize="index")
        shares = 100 * shares.reindex(index=tasks, columns=tasks, fill_value=0)
        labels = [task.strip("[]").replace(" ", "") for task in tasks]
        grids.append(Heatmap(title, shares.set_axis(labels).set_axis(labels, axis=1), (0, 100)))
    caption = (
        f"Confusion matrices of the probe on the {state} state of {which}, for "
        "the first seed, on prompts that it was not fitted on."
    )
    if unconverged := [
        run for run, scores in experiment.scores.items() if not scores["converged"].all()
    ]:
        caption += f" A fit stopped at its limit of iterations for: {', '.join(unconverged)}."
    axes = "the task read", "the true task", "% of a row"
    return Heatmaps(caption, grids, *axes, numbers=False, name="confusion", columns=5)


def best_layers(
    candidates: Iterator[tuple[ResultRow, Tensor]], fitted: pd.DataFrame
) -> Iterator[tuple[ResultRow, Tensor]]:
    """Yield for each state the layer at which a probe names the model's training tasks best, or the
    first of several as good. Only prompts that the final probe is fitted on take part."""
    rows = np.flatnonzero(fitted["is_trained"])[:CHOOSING_PROMPTS]
    fitting, judging = np.split(rows, [len(rows) * 4 // 5])
    tasks = fitted["task"].to_numpy()
    if len(set(tasks[fitting])) < 2:
        raise InputError("choose_layer needs prompts of at least two of the model's training tasks")

    def accuracy(candidate: tuple[ResultRow, Tensor]) -> float:
        features = candidate[1]
        if not features.isfinite().all():
            raise WorkError("the model's states are not finite")
        read, _ = classify_whitened(features[fitting], tasks[fitting], features[judging])
        return float((read == tasks[judging]).mean())

    for state, of_state in groupby(candidates, lambda candidate: candidate[0].get("state")):
        if state is None:  # the raw prompt
            yield from of_state
        else:
            where, features = max(of_state, key=accuracy)
            yield {"state": state, "chosen_layer": where["layer"]}, features


def read_out(features: Tensor, fitted: pd.DataFrame, shuffled: bool) -> dict[str, Any]:
    """Fit probes to the first rows, which `fitted` describes, and say what they read in the rest.
    The classifier is the paper's."""
    from sklearn.linear_model import Ridge  # slow to import, and needed only here
    from threadpoolctl import threadpool_limits

    if not features.isfinite().all():
        raise WorkError("the model's states are not finite")
    known, rest = features[: len(fitted)], features[len(fitted) :]
    tasks, is_trained = fitted["task"].to_numpy(), fitted["is_trained"].to_numpy()
    read: dict[str, Any] = {}
    with threadpool_limits(torch.get_num_threads()):
        read["read"], read["converged"] = classify(known, tasks, rest)
        if shuffled:
            order = Stream(SHARED_SEED, "probe/shuffled").permutation(len(tasks)).numpy()
            read["read_shuffled"] = classify(known, tasks[order], rest)[0]
        if is_trained.any():
            line = Ridge().fit(known.cpu().double().numpy()[is_trained], fitted["a"][is_trained])
            read["read_a"] = line.predict(rest.cpu().double().numpy())
    return read
