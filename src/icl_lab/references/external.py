"""Predictors from outside the lab: a user's function, or a language model, here or served."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

from icl_lab.config.settings import digest
from icl_lab.core.answers import Answers
from icl_lab.core.arrays import as_float64
from icl_lab.core.prompts import Predictor
from icl_lab.core.public_form import public_inputs
from icl_lab.core.spaces import Classes, Integers, Reals, Space
from icl_lab.core.task import Task
from icl_lab.errors import InputError, located, warn
from icl_lab.models.hub import folder_stamp
from icl_lab.models.language import LanguageModel
from icl_lab.models.template import Template, read_template
from icl_lab.models.wording import Wording
from icl_lab.plugins import registry
from icl_lab.plugins.loading import load_attribute, users_code
from icl_lab.plugins.plugin import Plugin, code_key
from icl_lab.plugins.registry import PREDICTOR
from icl_lab.references.served import ServedModel
from icl_lab.references.server import Server

HF, OPENAI, PYTHON = SCHEMES = "hf:", "openai:", "python:"


def external_name(written: str) -> str | None:
    """Return the name that the results give an outside predictor, or None if `written` names none.
    This loads a `python:` predictor."""
    scheme, colon, address = written.partition(":")
    scheme = scheme.casefold() + colon
    if scheme == PYTHON and not registry.is_stored():
        function = load_attribute(address)
        registry.register(Plugin(PREDICTOR, PYTHON + address, function))
    return scheme + address if scheme in SCHEMES else registry.plugin_named(PREDICTOR, written)


def is_language_model(name: str) -> bool:
    return name.casefold().startswith((HF, OPENAI))


def model_and_template(name: str) -> tuple[str, str]:
    """Split `hf:MODEL@FILE.yaml` into the model and the file, which may be empty. A model's name
    may hold an @."""
    address = name.partition(":")[2]
    model, at, file = address.rpartition("@")
    return (model, file) if at and file.casefold().endswith((".yaml", ".yml")) else (address, "")


def template_of(name: str) -> Template:
    """Read the template that a language model's name points to, or return the default one."""
    file = model_and_template(name)[1]
    return read_template(Path(file)) if file else Template()


def template_files(keys: Any) -> Iterator[str]:
    """Yield the template files that language models name anywhere in a study file's `keys`."""
    if isinstance(keys, Mapping | list | tuple):
        for part in keys.values() if isinstance(keys, Mapping) else keys:
            yield from template_files(part)
    elif isinstance(keys, str) and is_language_model(keys) and model_and_template(keys)[1]:
        yield model_and_template(keys)[1]


def external_code(name: str, template: Template | None = None) -> dict[str, str]:
    """Hash all that decides an outside predictor's answers, beside its name. Return {} for a
    built-in reference."""
    if not is_language_model(name):
        plugin = registry.lookup(PREDICTOR, name)
        return plugin.code if plugin else {}
    if name.startswith(OPENAI):
        template = template or Template()
        code = digest([Server(template.server).id, template.identity()])
    else:
        code = folder_stamp(model_and_template(name)[0])
        code = digest([code, template.identity() | {"server": None}]) if template else code
    return {code_key(PREDICTOR, name): code}


def label_spaces(name: str) -> tuple[Space, ...]:
    """Return the kinds of label to try, in order, for a prompt whose kind is not stated."""
    if is_language_model(name):
        return Integers(), Classes(), Reals()
    return Classes(), Reals(), Integers()


def external_predictor(
    name: str,
    task: Task,
    device: str = "cpu",
    template: Template | None = None,
    cache: Path | None = None,
) -> Predictor:
    """Load an outside predictor for the prompts of `task`. A study passes the template that it has
    stored, and its own folder for replies as `cache`."""
    if not is_language_model(name):
        return PluginPredictor(registry.find(PREDICTOR, name), task.y_space)
    model = model_and_template(name)[0]
    if not model.strip():
        raise InputError(f"{name} names no model")
    template = template or template_of(name)
    with located(name):
        wording = Wording(template, task.y_space)
    if name.startswith(HF):
        return LanguageModel(model, wording, device)
    return ServedModel(model, wording, cache)


@dataclass(frozen=True)
class PluginPredictor:
    """A user's function as a predictor. The function takes one context in float64, and for classes
    gives probabilities."""

    plugin: Plugin
    labels: Space

    def predict(self, *inputs: Tensor) -> Answers:
        x, y, queries = public_inputs(*inputs)
        function, has_classes = self.plugin.function, isinstance(self.labels, Classes)
        each = self.labels.logit_shape() or ()
        outputs = torch.empty(*queries.shape[:2], *each, dtype=torch.float64)
        for row in range(len(x)):
            with users_code(function):
                given = function(
                    *(part[row].to(torch.float64, copy=True) for part in (x, y, queries))
                )
                answers = as_float64(given)
            if answers.shape != outputs.shape[1:]:
                raise self.plugin.refusal(
                    f"gives shape {list(answers.shape)} for {outputs.shape[1]} queries, "
                    f"and must give {list(outputs.shape[1:])}"
                )
            outputs[row] = answers
        if not has_classes:
            return Answers(outputs)
        if ((outputs < 0) | (outputs > 1)).any():
            raise self.plugin.refusal(
                "must give probabilities from 0 to 1 for classes. "
                "For other prompts, give their --kind"
            )
        if each and ((outputs.sum(-1) - 1).abs() > 1e-3).any():
            raise self.plugin.refusal("must give probabilities that add up to 1 for each query")
        return Answers.from_probabilities(outputs)

    def check_query_independence(self, *context: Tensor) -> None:
        """Refuse a function that learns from the other queries of a test. One that answers at
        random is scored fairly, and gets a warning."""
        queries = context[0].flip(0)  # another context's points
        try:
            first, again, alone = (
                self.predict(*context, asked) for asked in (queries, queries, queries[:, :1])
            )
        except InputError:  # which its own job will report, while the others go on
            return
        if not _agree(first, again):
            cause = "answers one prompt in two ways: seed it, or its scores cannot be repeated"
            warn(str(self.plugin.refusal(cause)))
        elif not _agree(first, alone):
            raise self.plugin.refusal(
                "lets an answer depend on the other queries, which no model can see. "
                "Answer each query from the context alone"
            )


def _agree(answers: Answers, others: Answers) -> bool:
    """Return whether two sets of answers are the same, on the queries that `others` has."""
    ours, theirs = (
        side.predictions if side.probabilities is None else side.probabilities
        for side in (answers, others)
    )
    return ours[:, : theirs.shape[1]].allclose(theirs, rtol=1e-3, atol=1e-4, equal_nan=True)
