"""`icl list`: what exists, a line each."""

import inspect
import re
from collections import defaultdict
from collections.abc import Callable, Iterator

from icl_lab.analyses.kinds import ANALYSES
from icl_lab.config.files import read_yaml
from icl_lab.config.settings import kinds_of
from icl_lab.core.suites import CEILING
from icl_lab.core.task import Task
from icl_lab.errors import unknown
from icl_lab.models.stack import MIXERS
from icl_lab.papers import packaged_studies
from icl_lab.plugins import registry
from icl_lab.points.family_task import FamilyTask
from icl_lab.runs.model_kinds import models_for
from icl_lab.runs.task_kinds import TASKS, default_tasks
from icl_lab.store.locating import SHIPPED, TRAINED
from icl_lab.studies.study_file import title_of
from icl_lab.training.settings import OPTIMIZERS

Entries = Iterator[tuple[str, str]]  # a name, and what it is


def _first_sentence(described: object) -> str:
    text = " ".join((described.__doc__ or "").split())
    return re.split(r"(?<=[.?]) (?=[A-Z`])", text)[0]


def _plugins(role: str) -> Entries:
    for name in registry.plugin_names(role):
        yield name, f"Your own {role}. {_first_sentence(registry.find(role, name).function)}"


def _tasks() -> Entries:
    yield from ((kind, _first_sentence(task)) for kind, task in TASKS.built_ins.items())
    yield from _plugins(registry.TASK)


def _families() -> Entries:
    for task in default_tasks():
        families = task.family_registry.built_ins if isinstance(task, FamilyTask) else {}
        for name, family in families.items():
            yield name, f"For {task.kind}: {_first_sentence(family)}"
    yield from _plugins(registry.FAMILY)


def _with_their_tasks(names_in: Callable[[Task], list[str]]) -> Entries:
    takers = defaultdict(list)
    for task in default_tasks():
        for name in names_in(task):
            takers[name].append(task.kind)
    yield from ((name, f"For {', '.join(kinds)}") for name, kinds in takers.items())


def _models() -> Entries:
    yield from _with_their_tasks(lambda task: list(kinds_of(models_for(task.prompt_type))))
    yield "none", "For a study that tests references alone"
    yield from _plugins(registry.MODEL)
    yield from ((name, "A value of model.mixer") for name in MIXERS.built_ins)
    yield from _plugins(registry.MIXER)


def _training() -> Entries:
    yield from ((name, "A value of train.optimizer") for name in OPTIMIZERS)
    yield from _plugins(registry.OPTIMIZER)
    yield from _plugins(registry.LOSS)


def _analyses() -> Entries:
    for kind, cls in ANALYSES.built_ins.items():
        taker = (
            "any task" if cls.needs.task is Task else cls.needs.task.model_fields["kind"].default
        )
        yield kind, f"For {taker}: {_first_sentence(inspect.getmodule(cls))}"
    yield from _plugins(registry.ANALYSIS)


def _references() -> Entries:
    yield from _with_their_tasks(lambda task: [CEILING, *task.references()])
    yield "hf:MODEL", "A pretrained language model, run here"
    yield "openai:MODEL", "A language model behind a server"
    yield from _plugins(registry.PREDICTOR)


def _studies() -> Entries:
    yield from ((name, title_of(path)) for name, path in packaged_studies().items())


def _trained() -> Entries:
    for name, entry in read_yaml(SHIPPED / "index.yaml").items():
        yield TRAINED + name, f"{entry['about']} Made by: {entry['command']}"


LISTS = {
    "tasks": _tasks,
    "families": _families,
    "models": _models,
    "training": _training,
    "analyses": _analyses,
    "references": _references,
    "studies": _studies,
    "trained": _trained,
}


def show_catalogue(what: str | None) -> None:
    """Print the list named `what`, or without it every list under its heading."""
    if what is not None and what.casefold() not in LISTS:
        raise unknown("list", what, LISTS)
    for heading in [what.casefold()] if what else LISTS:
        entries, indent = list(LISTS[heading]()), "" if what else "  "
        width = max((len(name) for name, _ in entries), default=0)
        if not what:
            print(heading)
        for name, about in entries:
            print(f"{indent}{name:{width}}  {about}".rstrip())
