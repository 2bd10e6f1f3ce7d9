"""Noticing that today's code is not the code that a run was trained with.

A run's id hashes its settings and its plug-ins, and not the lab's own code. So a finished run keeps
a few prompts, and a fingerprint of what its model made of them.
"""

import math
from collections.abc import Container
from inspect import signature
from typing import Protocol

import torch
from torch import Tensor

from icl_lab.core import fingerprints
from icl_lab.core.fingerprints import PROMPTS_KEPT
from icl_lab.core.metrics import LOSS
from icl_lab.core.prompts import Prompts, ask
from icl_lab.core.suites import SuiteSpec
from icl_lab.errors import InputError
from icl_lab.models.precision import fp32_products
from icl_lab.models.predictor import ModelPredictor
from icl_lab.plugins.plugin import Plugin
from icl_lab.plugins.record import recorded_plugins
from icl_lab.plugins.registry import OF_DATA, OF_MODEL, find, lookup
from icl_lab.runs.config import RunConfig
from icl_lab.runs.validation import validation_losses
from icl_lab.store import files
from icl_lab.store.migrations.plugin_hashes import has_changed
from icl_lab.store.migrations.prompts import upgraded_prompts
from icl_lab.store.run_folder import RunFolder

QUERIES_KEPT = 4
TRAINING, TEST, ANSWERS = "training.", "test.", "answers"
# Wide, since a validation loss may have been computed on an accelerator.
LOSS_TOLERANCE = {"rel_tol": 1e-2, "abs_tol": 1e-3}


class StoredRun(Protocol):
    """The part of a `Run` that these checks need."""

    @property
    def config(self) -> RunConfig: ...

    @property
    def folder(self) -> RunFolder: ...

    def predictor(self, step: int | None = None) -> ModelPredictor: ...


def keep_fingerprint(run: StoredRun) -> None:
    """Write the fingerprint of a finished run. It is computed on the CPU, from the stored weights,
    as every later check is."""
    suite = next(run.config.data.suites(SuiteSpec("fingerprint", PROMPTS_KEPT, QUERIES_KEPT)))
    training, test = _training_prompts(run.config), next(suite.batches())
    kept = {ANSWERS: _answers(run.predictor(), training, test)}
    for prefix, prompts in ((TRAINING, training), (TEST, test)):
        kept |= {prefix + key: part for key, part in prompts.tensors().items()}
    files.write_tensors(run.folder.fingerprint_path, kept)


def what_changed(run: StoredRun) -> str:
    """Return how today's code departs from a stored run's record, or nothing if it does not."""
    return change_of_answers(run) or _change_of_prompts(run)


def refuse_change(run: StoredRun, change: str) -> None:
    """Raise InputError if `change`, as `what_changed` returns it, is not empty."""
    if change:
        raise InputError(
            f"{run.folder.path} was trained with other code: {change}. Use the version of icl-lab, "
            "and of any plug-in, that trained it, or train it again in a new folder"
        )


def change_of_answers(run: StoredRun) -> str:
    """Return how a run's weights now answer otherwise than they did, or nothing."""
    if not _are_loaded(run.config, OF_MODEL):  # an edited one is judged by its answers
        return ""
    if not run.folder.fingerprint_path.exists():
        return _change_of_loss(run)
    if not run.folder.has_weights():
        return ""
    kept = files.read_tensors(run.folder.fingerprint_path)
    training, test = (_prompts_under(prefix, kept, run.config) for prefix in (TRAINING, TEST))
    now = _answers(run.predictor(), training, test)
    has_moved = fingerprints.differ(kept[ANSWERS], now)
    return "its weights no longer give the answers that they gave" if has_moved else ""


def _change_of_prompts(run: StoredRun) -> str:
    if not (run.folder.fingerprint_path.exists() and _can_draw_prompts(run.config)):
        return ""
    kept = _prompts_under(TRAINING, files.read_tensors(run.folder.fingerprint_path), run.config)
    then, now = (
        fingerprints.of_prompts([prompts]) for prompts in (kept, _training_prompts(run.config))
    )
    has_moved = fingerprints.differ(then, now)
    return "its task no longer draws the prompts that it was trained on" if has_moved else ""


def _change_of_loss(run: StoredRun) -> str:
    """Check a run that has no fingerprint by the last validation loss whose weights it has kept.
    A pretrained model is left out: its layers are not the lab's, and validating it takes long."""
    if run.config.model.is_pretrained or not _can_draw_prompts(run.config):
        return ""
    if run.config.train.has_plugin_loss:  # which need not be loaded, or be as it was
        return ""
    points = run.folder.metrics()
    points = points[points["step"].isin([*filter(run.folder.has_weights, run.folder.kept_steps())])]
    if points.empty:
        return ""
    then = points[points["metric"] == LOSS.name].iloc[-1]
    network = run.predictor(int(then["step"])).network
    with fp32_products():
        losses = validation_losses(network, run.config.data, int(then["n"]))
    now = sum(losses) / len(losses)
    if not math.isfinite(then["value"]) or math.isclose(then["value"], now, **LOSS_TOLERANCE):
        return ""
    return f"its validation loss was {then['value']:.4g}, and is now {now:.4g}"


def edited_plugins(config: RunConfig, roles: Container[str] | None = None) -> list[Plugin]:
    """Return those plug-ins of a run, in these `roles` or in any, whose code is not what the run
    recorded. Raise InputError if one is not loaded."""
    recorded = recorded_plugins(config.code)
    plugins = [find(role, name) for role, name in recorded if roles is None or role in roles]
    return [plugin for plugin in plugins if has_changed(plugin, config.code)]


def _are_loaded(config: RunConfig, roles: Container[str]) -> bool:
    return all(lookup(role, name) for role, name in recorded_plugins(config.code) if role in roles)


def _can_draw_prompts(config: RunConfig) -> bool:
    """Return whether the plug-ins of a run's task are loaded, and are as it recorded them."""
    return _are_loaded(config, OF_DATA) and not edited_plugins(config, OF_DATA)


def _training_prompts(config: RunConfig) -> Prompts:
    """Draw the first prompts of a run's last step, which a curriculum cuts least."""
    return config.data.batch(PROMPTS_KEPT, config.seed, config.train.steps)


def _prompts_under(prefix: str, kept: dict[str, Tensor], config: RunConfig) -> Prompts:
    names = [name for name in kept if name.startswith(prefix)]
    tensors = {name.removeprefix(prefix): kept[name] for name in names}
    prompt_type = config.data.prompt_type
    tensors = upgraded_prompts(tensors, prompt_type)
    # A task may draw a subclass, as for a switch. No model reads what that adds.
    read = signature(prompt_type).parameters
    return prompt_type(**{name: part for name, part in tensors.items() if name in read})


@torch.no_grad()
@fp32_products()
def _answers(model: ModelPredictor, training: Prompts, test: Prompts) -> Tensor:
    """Return the fingerprint of a model's training losses and test answers. It takes logits where
    there are any, since rounding cannot flip those as it can a label."""
    answers = ask(model, test)
    outputs = answers.predictions if answers.logits is None else answers.logits
    return fingerprints.fingerprint([model.network.eval().losses(training), outputs])
