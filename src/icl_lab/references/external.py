"""Predictors from outside the lab: a user's function, or a pretrained language model."""

from dataclasses import dataclass

import torch
from torch import Tensor

from icl_lab.core.prompts import Answers, Predictor
from icl_lab.core.spaces import Classes, Integers, Reals, Space
from icl_lab.core.task import Task
from icl_lab.errors import InputError, warn
from icl_lab.models.language import LanguageModel, stamp
from icl_lab.plugins import registry
from icl_lab.plugins.loading import load_attribute, users_code
from icl_lab.plugins.registry import PREDICTOR, Plugin

HF, PYTHON = "hf:", "python:"


def external_name(written: str) -> str | None:
    """Its name in the results, if `written` is one of these. A `python:` one is loaded."""
    scheme, _, address = written.partition(":")
    scheme = f"{scheme.casefold()}:"
    if scheme == PYTHON and not registry.is_stored():
        function = load_attribute(address)
        registry.register(Plugin(PREDICTOR, PYTHON + address, function))
    return scheme + address if scheme in (HF, PYTHON) else registry.own_name(PREDICTOR, written)


def external_code(name: str) -> dict[str, str]:
    """Empty for a reference that is not external."""
    if name.startswith(HF):
        return {f"{PREDICTOR} {name}": stamp(name.removeprefix(HF))}
    plugin = registry.lookup(PREDICTOR, name)
    return plugin.code if plugin else {}


def label_spaces(name: str) -> tuple[Space, ...]:
    """A prompt of no stated kind is tried as each of these in turn."""
    return (Integers(), Classes()) if name.startswith(HF) else (Classes(), Reals(), Integers())


def external_predictor(name: str, task: Task, device: str = "cpu") -> Predictor:
    if not name.startswith(HF):
        return OwnPredictor(registry.find(PREDICTOR, name), task.y_space)
    if task.y_space not in label_spaces(name):
        raise InputError(f"{name} answers arithmetic and two classes, not {task.label}")
    return LanguageModel(name.removeprefix(HF), device)


@dataclass(frozen=True)
class OwnPredictor:
    """Its function takes one context, in float64. For classes it gives probabilities."""

    plugin: Plugin
    labels: Space

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        function, has_classes = self.plugin.function, isinstance(self.labels, Classes)
        each = self.labels.logit_shape() or ()
        found = torch.empty(*queries.shape[:2], *each, dtype=torch.float64)
        for row in range(len(x)):
            with users_code(function):
                given = function(
                    *(part[row].to(torch.float64, copy=True) for part in (x, y, queries))
                )
                answers = torch.as_tensor(given, dtype=torch.float64).detach()
            if answers.shape != found.shape[1:]:
                raise self.plugin.refusal(
                    f"gives shape {list(answers.shape)} for {found.shape[1]} queries, "
                    f"and must give {list(found.shape[1:])}"
                )
            found[row] = answers
        if not has_classes:
            return Answers(found)
        if ((found < 0) | (found > 1)).any():
            raise self.plugin.refusal(
                "must give chances from 0 to 1 for classes. For other prompts, give their --kind"
            )
        if each and ((found.sum(-1) - 1).abs() > 1e-3).any():
            raise self.plugin.refusal("must give chances that add up to 1 for each query")
        return Answers.from_probabilities(found)

    def warn_if_unsteady(self, x: Tensor, y: Tensor) -> None:
        """Tests take any number of queries at once, and their scores are stored and reused."""
        queries = x.flip(0)  # another context's points
        try:
            first, again, alone = (
                self.predict(x, y, asked) for asked in (queries, queries, queries[:, :1])
            )
        except InputError:  # which its own job will report, while the others go on
            return
        if not _agree(first, again):
            cause = "answers one prompt in two ways: seed it, or its scores cannot be repeated"
        elif not _agree(first, alone):
            cause = "lets an answer depend on the other queries, which no model can see"
        else:
            return
        warn(str(self.plugin.refusal(cause)))


def _agree(answers: Answers, others: Answers) -> bool:
    """On the queries that `others` has."""
    ours, theirs = (
        one.predictions if one.probabilities is None else one.probabilities
        for one in (answers, others)
    )
    return ours[:, : theirs.shape[1]].allclose(theirs, rtol=1e-3, atol=1e-4, equal_nan=True)
