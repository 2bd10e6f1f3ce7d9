"""Opening the predictor that a name means, as `icl predict` and `icl_lab.load` take it."""

import math
import warnings
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from icl_lab.core.answers import Answers
from icl_lab.core.prompts import MAX_POINTS, Inputs, Predictor
from icl_lab.core.public_form import parse_inputs
from icl_lab.core.spaces import Classes, Reals, Tokens
from icl_lab.core.suites import IDEAL, ReferencePredictor
from icl_lab.core.task import Task, reference_named
from icl_lab.errors import InputError, located, unknown
from icl_lab.models.no_model import NONE
from icl_lab.models.predictor import ModelPredictor
from icl_lab.models.wording import TextPredictor, Wording
from icl_lab.plugins.registry import OF_MODEL
from icl_lab.references.classifiers import BASELINES
from icl_lab.references.external import (
    HF,
    SCHEMES,
    PluginPredictor,
    external_name,
    external_predictor,
    is_language_model,
    label_spaces,
    template_of,
)
from icl_lab.references.regressors import REGRESSORS
from icl_lab.runs.code_changes import change_of_answers, edited_plugins, refuse_change
from icl_lab.runs.config import RunConfig
from icl_lab.runs.run import Run
from icl_lab.runs.run_file import read_run_file
from icl_lab.runs.task_kinds import default_tasks
from icl_lab.store.locating import is_shipped, locate
from icl_lab.training.hardware import Hardware

CLASSES = "classes="  # a kind of prompt, before their number
BAYES = "bayes"  # a run file's ideal learner
NO_ASSUMED_NOISE = "--assumed-noise is only for bayes:RUN.yaml with families of functions"


class Route(NamedTuple):
    """A predictor, with the task whose prompts it answers."""

    task: Task
    predictor: Predictor

    def parse(self, x: Tensor, y: Tensor, queries: Tensor) -> Inputs:
        return parse_inputs(self.task.x_space, self.task.y_space, x, y, queries)


@dataclass(frozen=True)
class PromptRouter:
    """An opened predictor, which checks a user's prompts and hands each to the right route.

    A trained model has one route. A baseline or a language model has one for each kind of label,
    until `for_kind` chooses.
    """

    routes: list[Route]  # a prompt goes to the first whose task can have made it
    dim: int | None = None  # the width of x, if only one is allowed
    for_task: Callable[[Task], Predictor] | None = (
        None  # makes a route for any task, until one is chosen
    )

    @property
    def takes_tokens(self) -> bool:
        return isinstance(self.routes[0].task.x_space, Tokens)

    def route(self, x: Tensor, y: Tensor, queries: Tensor) -> tuple[Route, Inputs]:
        """Return the route for a user's batch of float64 numbers, and that batch, checked and in
        the route's dtypes."""
        if x.shape[1] > MAX_POINTS:
            raise InputError(
                f"a context of {x.shape[1]} points is too long: at most {MAX_POINTS:,}"
            )
        route = self.routes[-1]
        for candidate in self.routes[:-1]:
            with suppress(InputError):
                candidate.parse(x, y, queries)
                route = candidate
                break
        if self.for_task:
            self._refuse_labels_of_unknown_kind(route, y)
        prompt, predictor = route.parse(x, y, queries), route.predictor
        if isinstance(predictor, ModelPredictor):
            predictor.network.check_prompt(*prompt)
        elif isinstance(predictor, ReferencePredictor | TextPredictor):
            predictor.check_prompt(*prompt)
        return route, prompt

    def _refuse_labels_of_unknown_kind(self, route: Route, y: Tensor) -> None:
        """Refuse whole numbers other than 0 and 1, which may be classes or amounts.

        A user's own function is handed them as they are, and decides that for itself.
        """
        are_whole = not (y % 1).any()
        if not are_whole or isinstance(route.predictor, PluginPredictor):
            return
        space, as_classes = route.task.y_space, f"--kind {CLASSES}N for labels from 0 to N - 1"
        if space == Reals() and len(self.routes) > 1:
            raise InputError(
                f"these labels may be classes or real numbers: give {as_classes}, "
                "--kind regression, or --kind RUN.yaml"
            )
        if space == Classes() and (y > 1).any():
            raise InputError(
                f"the number of classes is not known: give {as_classes}, or --kind RUN.yaml"
            )

    def for_kind(self, kind: str | None) -> "PromptRouter":
        """Return a router for only the prompts of this `kind`, as `--kind` names it. None changes
        nothing."""
        if kind is None:
            if not self.routes:
                raise InputError(
                    "this template is for tokens or many classes: give --kind RUN.yaml"
                )
            return self
        kind = str(kind)
        if self.for_task:
            task, dim = _task_of_kind(kind)
            return PromptRouter([Route(task, self.for_task(task))], dim)
        by_kind = {route.task.kind.casefold(): route for route in self.routes}
        if kind.casefold() not in by_kind:
            raise unknown("kind of prompt for this predictor", kind.casefold(), by_kind)
        return replace(self, routes=[by_kind[kind.casefold()]])


def _task_of_kind(kind: str) -> tuple[Task, int | None]:
    """Return the task that `--kind` names, with the width of x if that is fixed.

    `kind` is a built-in kind of task at its default settings, `classes=N`, or a run file.
    """
    by_kind = {task.kind: task for task in default_tasks()}
    if task := by_kind.get(kind.casefold()):
        return task, None
    if kind.casefold().startswith(CLASSES) and (count := kind[len(CLASSES) :]).isdecimal():
        with located("--kind"):
            return RunConfig.parse({"data": {"classes": count}, "model": NONE}).data, None
    if not Path(kind).suffix and not Path(kind).is_file():
        raise unknown("kind of prompt", kind, [*by_kind, f"{CLASSES}N", "RUN.yaml"])
    task = read_run_file(Path(kind)).data
    return task, task.x_space.dim


def open_predictor(
    name: str, assumed_noise: float | None = None, device: str = "cpu"
) -> PromptRouter:
    """Open the predictor that `name` means. A folder of that name wins over any other meaning.
    `device` is where a network computes."""
    hardware = Hardware.choose(device)
    is_folder = Path(name).is_dir() or Path(name.rpartition("@")[0] or name).exists()
    scheme, colon, path = name.partition(":")
    scheme = scheme.casefold()
    if assumed_noise is not None and (is_folder or scheme != BAYES):
        raise InputError(NO_ASSUMED_NOISE)
    if is_folder or is_shipped(name):
        return _of_run(name, hardware.device)
    if scheme + colon != HF and hardware.device_was_named and hardware.device != "cpu":
        raise InputError(f"{name} runs on the CPU: a device is for a trained run or hf:MODEL")
    is_drive = len(scheme) == 1  # of a Windows path
    if colon and not is_drive and scheme + colon not in SCHEMES:
        return _of_run_file(scheme, Path(path), assumed_noise)
    return _by_name(name, hardware.device)


def _of_run(name: str, device: str) -> PromptRouter:
    folder, step = locate(name)
    run = Run.open(folder.path)
    config, predictor = run.config, run.predictor(step, device)
    refuse_change(run, change_of_answers(run))
    for plugin in edited_plugins(config, OF_MODEL):
        message = f"the code of {plugin.name} has changed since {name} was trained"
        warnings.warn(message, stacklevel=2)
    return PromptRouter([Route(config.data, predictor)], config.data.x_space.dim)


def _by_name(name: str, device: str) -> PromptRouter:
    external = external_name(name)
    if not external and name.casefold().partition("=")[0] in BASELINES + REGRESSORS:
        baselines = [(task, reference_named(task, name.casefold())) for task in default_tasks()]
        if routes := [Route(task, baseline) for task, baseline in baselines if baseline]:
            return PromptRouter(routes, for_task=partial(_baseline, name.casefold()))
    if not external:
        raise InputError(
            f"{name} is no folder. A predictor is a run's folder, FOLDER@STEP, trained:NAME, "
            "bayes:RUN.yaml, selector:RUN.yaml, hf:MODEL, openai:MODEL, python:module:attribute, "
            "or one of " + ", ".join(dict.fromkeys(BASELINES + REGRESSORS))
        )
    tasks = [
        task
        for space in label_spaces(external)
        for task in default_tasks()
        if task.y_space == space
    ]
    if is_language_model(external):
        return _of_language_model(external, tasks, device)
    for_task = partial(external_predictor, external, device=device)
    return PromptRouter([Route(task, for_task(task)) for task in tasks], for_task=for_task)


def _baseline(name: str, task: Task) -> Predictor:
    if not (baseline := reference_named(task, name)):
        raise InputError(f"{name} does not answer prompts of the kind {task.kind}")
    return baseline


def _of_language_model(name: str, tasks: list[Task], device: str) -> PromptRouter:
    """Open a language model for those of `tasks` that its template fits."""
    template, fitting = template_of(name), []
    for task in tasks:
        with suppress(InputError):
            Wording(template, task.y_space)
            fitting.append(task)
    for_task = partial(external_predictor, name, device=device, template=template)
    return PromptRouter([Route(task, for_task(task)) for task in fitting], for_task=for_task)


@dataclass(frozen=True)
class _WithoutFailedSamples(ReferencePredictor):
    """A reference that gives no answer for a context on which its sampler failed its checks."""

    reference: ReferencePredictor

    def check_prompt(self, *inputs: Tensor) -> None:
        self.reference.check_prompt(*inputs)

    def predict(self, *inputs: Tensor) -> Answers:
        answers = self.reference.predict(*inputs)
        if (has_failed := answers.diagnostics.get("failed")) is None:
            return answers
        rows = has_failed.nonzero()[:, 0]
        predictions = answers.predictions.index_fill(0, rows, math.nan)
        logits = None if answers.logits is None else answers.logits.index_fill(0, rows, math.nan)
        return Answers(predictions, logits, answers.diagnostics)


def _of_run_file(name: str, path: Path, assumed_noise: float | None) -> PromptRouter:
    """Open a reference of a run file's task, or a user's predictor on that task's prompts."""
    config = read_run_file(path)
    task = config.data
    if external := external_name(name):
        return PromptRouter([Route(task, external_predictor(external, task))], task.x_space.dim)
    with located(path):
        if name in (IDEAL, BAYES) and (cause := config.why_no_ideal_learner):
            raise InputError(f"this run has no {name}: {cause}")
        reference = reference_named(task, IDEAL if name == BAYES else name)
        if not reference:
            offered = [BAYES if known == IDEAL else known for known in task.references()]
            raise InputError(f"{task.kind} has no {name}; it has {', '.join(offered)}")
        if not reference.exists:
            raise InputError(
                f"{task.label} has no {name}: a family gives no prior, or the lab has no exact "
                "posterior for these settings"
            )
        reference.check()
        task.check()
    if assumed_noise is not None:
        if not 1e-6 <= assumed_noise < 0.5:
            raise InputError(f"--assumed-noise is from 1e-6 to under 0.5, not {assumed_noise}")
        with located(NO_ASSUMED_NOISE):
            reference = reference.assuming_noise(assumed_noise)
    return PromptRouter([Route(task, _WithoutFailedSamples(reference))], task.x_space.dim)
