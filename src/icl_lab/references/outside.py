"""Predictors from outside the lab: a user's function, or a pretrained language model."""

from dataclasses import dataclass

import torch
from torch import Tensor

from icl_lab.data.prompts import Answers, Predictor
from icl_lab.errors import InputError
from icl_lab.models.language import LanguageModel, stamp
from icl_lab.plugins import registry
from icl_lab.plugins.loading import load_attribute, users_code
from icl_lab.plugins.registry import PREDICTOR, Plugin

HF, PYTHON = "hf:", "python:"


def outside_name(written: str) -> str | None:
    """Its name in the results, if `written` is one of these. A `python:` one is loaded."""
    scheme, _, address = written.partition(":")
    scheme = f"{scheme.casefold()}:"
    if scheme == PYTHON and not registry.is_stored():
        function = load_attribute(address)
        registry.register(Plugin(PREDICTOR, PYTHON + address, function))
    return scheme + address if scheme in (HF, PYTHON) else registry.own_name(PREDICTOR, written)


def outside_code(name: str) -> dict[str, str]:
    if name.startswith(HF):
        return {f"{PREDICTOR} {name}": stamp(name.removeprefix(HF))}
    return registry.find(PREDICTOR, name).code


def data_kinds_of(name: str) -> tuple[str, ...]:
    """In the order in which a prompt is tried as each."""
    if name.startswith(HF):
        return "arithmetic", "functions"
    return "functions", "regression", "arithmetic"


def outside_predictor(name: str, data_kind: str) -> Predictor:
    if data_kind not in data_kinds_of(name):
        raise InputError(f"{name} answers arithmetic and classes, not {data_kind}")
    if name.startswith(HF):
        return LanguageModel(name.removeprefix(HF))
    return OwnPredictor(registry.find(PREDICTOR, name), data_kind)


@dataclass(frozen=True)
class OwnPredictor:
    """Its function takes one context, in float64. For classes it gives chances of label 1."""

    plugin: Plugin
    data_kind: str

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        found, function = torch.empty(queries.shape[:2], dtype=torch.float64), self.plugin.function
        for row in range(len(x)):
            with users_code(function):
                given = function(
                    *(part[row].to(torch.float64, copy=True) for part in (x, y, queries))
                )
                answers = torch.as_tensor(given, dtype=torch.float64).detach()
            if answers.shape != found.shape[1:]:
                raise self.plugin.refusal(
                    f"gives shape {list(answers.shape)} for {found.shape[1]} queries"
                )
            found[row] = answers
        if self.data_kind != "functions":
            return Answers(found)
        if ((found < 0) | (found > 1)).any():
            raise self.plugin.refusal(
                "must give chances from 0 to 1 for classes. For other prompts, give their --kind"
            )
        return Answers.from_logits(found.logit())
