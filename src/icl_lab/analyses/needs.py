"""What an analysis needs of a task and of a model, and the refusal of a run that lacks it."""

from collections.abc import Set
from dataclasses import dataclass

from icl_lab.core.spaces import Tokens
from icl_lab.core.suites import SuiteSpec
from icl_lab.core.task import Task
from icl_lab.errors import InputError
from icl_lab.models.sites import HEADS, PATTERN, RESIDUAL
from icl_lab.runs.config import RunConfig

SITES_IN_WORDS = {
    HEADS: "sites named `heads`, of shape [batch, tokens, heads, head width]",
    PATTERN: "attention weights: sites named `pattern`, of shape [batch, heads, tokens, tokens]",
    RESIDUAL: "sites named `embedding` or `residual`, of shape [batch, tokens, width]",
}


@dataclass(frozen=True, kw_only=True)
class Needs:
    """What an analysis needs of a run. The defaults are those of a test of behaviour, which takes
    any task and any predictor."""

    task: type[Task] = Task  # type: ignore[type-abstract]
    labelled_points: bool = False  # and not sequences of tokens
    one_query: bool = False  # prompts that can end in a single query
    training_prompts: bool = False  # those of the run's own task, so it takes no `data`
    model: bool = True  # False if it tests references alone
    sites: Set[str] = frozenset()  # any of HEADS, PATTERN and RESIDUAL
    snapshots: bool = False  # the analysis tests every snapshot, and charts the steps

    def check(self, kind: str, config: RunConfig) -> None:
        """Refuse a run that lacks any of this. `kind` names the analysis in the message."""
        task = config.data
        if self.labelled_points and isinstance(task.x_space, Tokens):
            raise InputError(f"{kind} needs labelled points, and {task.kind} has tokens")
        if self.one_query and fixed_queries(task) > 1:
            raise InputError(f"{kind} needs one query after a context, which {task.kind} lacks")
        if self.sites and (lacking := sorted(self.sites - config.site_map().roles)):
            raise InputError(
                f"{kind} needs {SITES_IN_WORDS[lacking[0]]}, "
                f"which a model of kind {config.model.kind} lacks"
            )


def fixed_queries(task: Task) -> int:
    """Return the most queries in a test prompt if the task fixes their number, and else 0."""
    return max(suite.fixed_queries or 0 for suite in task.suites(SuiteSpec("", 0, 1)))
