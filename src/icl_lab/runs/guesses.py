"""Guesses: answers that ignore a task's rule. A model has learned only if it beats them all."""

from dataclasses import dataclass

import torch
from torch import Tensor

from icl_lab.core.answers import Answers
from icl_lab.core.prompts import UNSCORED, Predictor
from icl_lab.core.spaces import Classes, Reals, Tokens
from icl_lab.core.suites import Suite
from icl_lab.core.task import Task
from icl_lab.references.classifiers import MAJORITY, Baseline
from icl_lab.references.regressors import MeanLabel
from icl_lab.tokens.references import TokenReference, shown_so_far

PRIOR_SEQUENCES = 10  # how much the frequencies over all places weigh beside those at one place
UNSHOWN_WEIGHT = 1e-3  # of a token that a sequence has not shown, so that no loss is infinite


def guesses_for(task: Task, suite: Suite) -> dict[str, Predictor]:
    """Return the guesses by their descriptions. Some are fitted to the targets of `suite`."""
    references, space = task.references(), task.y_space
    blind = [task.null, *(name for name, reference in references.items() if reference.ignores_rule)]
    named = {f"the reference {name}": references[name] for name in blind}
    if not isinstance(space, Classes | Reals):
        return {**named}
    targets = torch.cat([prompts.targets for prompts in suite.batches()])
    if isinstance(space, Tokens):
        return {**named, **_token_guesses(targets, space.count)}
    return {**named, **_label_guesses(targets, space)}


def _label_guesses(targets: Tensor, space: Classes | Reals) -> dict[str, Predictor]:
    """Return the guesses for classes or real labels, fitted to `targets` [contexts, queries]."""
    if isinstance(space, Classes):
        constant = float(targets.flatten().mode().values)
        of_context: Predictor = Baseline(MAJORITY, space.count)
    else:
        constant, of_context = float(targets.mean()), MeanLabel()
    guesses: dict[str, Predictor] = {f"always answering {constant:.3g}": _Constant(constant)}
    # Where all of a prompt's queries have one target, finding that label is the rule.
    if targets.shape[1] == 1 or (targets != targets[:, :1]).any():
        guesses["a guess from the context's labels alone"] = of_context
    return guesses


def _token_guesses(targets: Tensor, vocabulary: int) -> dict[str, Predictor]:
    """Return the guesses for tokens, fitted to `targets` [sequences, queries]."""
    counts = torch.zeros(targets.shape[1], vocabulary, dtype=torch.float64)
    counts.scatter_add_(1, targets.clamp_min(0).T, (targets != UNSCORED).T.double())
    overall = counts.sum(0) + 1 / vocabulary
    overall /= overall.sum()
    return {
        "a guess by each answer's frequency": _Frequencies(overall),
        "a guess by the place alone": _Frequencies(counts + PRIOR_SEQUENCES * overall),
        "a guess among the tokens shown": _Frequencies(overall, UNSHOWN_WEIGHT),
    }


@dataclass(frozen=True)
class _Constant:
    label: float

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        return Answers(torch.full(queries.shape[:2], self.label))


@dataclass(frozen=True)
class _Frequencies(TokenReference):
    weights: Tensor  # [vocabulary] or [queries, vocabulary]
    unshown_weight: float = 1.0  # multiplies the weight of a token until the sequence shows it

    def probabilities(self, tokens: Tensor, first: int) -> Tensor:
        is_shown = shown_so_far(tokens, first, self.weights.shape[-1])
        weights = self.weights.where(is_shown, self.unshown_weight * self.weights)
        return weights / weights.sum(-1, keepdim=True)
