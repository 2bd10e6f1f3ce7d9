"""Which references an analysis lets a study list beside its models."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import Any

from icl_lab.core.answers import Answers
from icl_lab.core.prompts import Predictor
from icl_lab.core.suites import CEILING
from icl_lab.core.task import Task
from icl_lab.runs.task_kinds import default_tasks
from icl_lab.store.locating import is_shipped

# A probe's controls: the initial weights, those with random numbers for zeros, and no network.
UNTRAINED, RANDOM_WEIGHTS, RAW_PROMPT = CONTROLS = "untrained", "random_weights", "raw_prompt"


@dataclass(frozen=True)
class ReferenceChoice:
    """The references that may take an analysis's test, and those that do unless a study says."""

    named: tuple[str, ...] = ()  # such as the ceiling, or a control
    any_predictor: bool = True  # the task's own references too, language models and users' own
    usual: tuple[str, ...] | Callable[[Any], tuple[str, ...]] | None = None  # see `usual_for`
    at_least: int = 0  # how many each run must have

    def usual_for(self, task: Task) -> tuple[str, ...]:
        """Return `usual` or, without it, the `named` ones and then the task's usual ones."""
        if self.usual is None:
            return self.named + (task.usual_references if self.any_predictor else ())
        return self.usual(task) if callable(self.usual) else self.usual


NO_REFERENCES = ReferenceChoice(any_predictor=False)
WITH_CEILING = ReferenceChoice((CEILING,))


class RawPrompt(Predictor):
    """The control `raw_prompt`. A probe reads the prompt's own numbers in place of its states."""

    def predict(self, *inputs: Any) -> Answers:
        raise NotImplementedError(f"{RAW_PROMPT} is only ever probed")


@cache
def reference_names() -> tuple[str, ...]:
    """Return the names of the built-in references."""
    of_tasks = (name for task in default_tasks() for name in task.references())
    return tuple(dict.fromkeys([CEILING, *of_tasks, *CONTROLS]))


def is_path_of_model(name: str) -> bool:
    """Return whether a reference's name can only be that of a shipped model or of a folder."""
    return is_shipped(name) or "/" in name or "\\" in name


def reference_spelling(written: str) -> str:
    """Return a reference's name as results have it: in lower case, unless it is a path."""
    if is_path_of_model(written) and not is_shipped(written):
        return written
    return written.casefold().replace(" ", "")
