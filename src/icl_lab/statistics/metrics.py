"""A context's score, from a predictor's answers to its queries."""

from collections.abc import Callable, Iterable

import pandas as pd
from torch import Tensor
from torch.nn import functional as F

from icl_lab.data.prompts import Answers, Predictor, Prompts, ask
from icl_lab.data.regression.families import SIGN

Scores = dict[str, Tensor]  # each [batch]


def accuracy(answers: Answers, targets: Tensor) -> Tensor:  # [batch]
    return (answers.predictions == targets).sum(1).double() / targets.shape[1]


def log_loss(answers: Answers, targets: Tensor) -> Tensor:  # [batch], in nats
    assert answers.logits is not None
    return F.softplus(answers.logits.double() * (1 - 2 * targets)).mean(1)


def by_context(
    predictor: Predictor, batches: Iterable[Prompts], score: Callable[[Prompts, Answers], Scores]
) -> pd.DataFrame:
    """A row for each context: its number, its scores, and a sampler's diagnostics."""
    tables = [_table(score(p, answers := ask(predictor, p)), answers) for p in batches]
    return pd.concat(tables, ignore_index=True).reset_index(names="context")


def _table(scores: Scores, answers: Answers) -> pd.DataFrame:
    columns = scores | {f"sampler_{key}": values for key, values in answers.diagnostics.items()}
    return pd.DataFrame({key: values.numpy() for key, values in columns.items()})


def class_scores(prompts: Prompts, answers: Answers) -> Scores:
    targets = prompts.targets
    return {"accuracy": accuracy(answers, targets), "log_loss": log_loss(answers, targets)}


def regression_scores(
    family: str, mean_square: float, prompts: Prompts, answers: Answers
) -> Scores:
    found, targets = answers.predictions.double(), prompts.targets
    if family == SIGN:  # an answer of 0 is a guess, and NaN is wrong
        return {"accuracy": (((found * targets).sign() + 1) / 2 * ~found.isnan()).mean(1)}
    return {"error": (found - targets).square().mean(1) / mean_square}


def score_contexts(predictor: Predictor, batches: Iterable[Prompts]) -> pd.DataFrame:
    return by_context(predictor, batches, class_scores)


def exact_matches(predictor: Predictor, batches: Iterable[Prompts]) -> pd.DataFrame:
    """A row for each arithmetic prompt, with its first query: task, target, answer, correct."""
    rows = []
    for prompts in batches:
        assert prompts.tasks is not None
        answers = predictor.predict(prompts.x, prompts.y, prompts.queries[:, :1]).predictions[:, 0]
        parts = prompts.tasks.tolist(), prompts.targets[:, 0].tolist(), answers.tolist()
        rows += [
            (str(task), z, answer, answer == z) for task, z, answer in zip(*parts, strict=True)
        ]
    table = pd.DataFrame(rows, columns=["task", "target", "answer", "correct"])
    # Whole numbers, unless a user's predictor gives fractions.
    return table.assign(answer=table["answer"].convert_dtypes()).reset_index(names="context")


def score_against_both(
    predictor: Predictor, batches: Iterable[tuple[Prompts, Tensor]], families: tuple[str, ...]
) -> pd.DataFrame:
    """A row for each context of two functions: accuracy against each, and their own agreement.
    Then the queries on which they agree, and those on which they differ, are scored apart."""
    tables = []
    for prompts, second_targets in batches:
        answers, agree = ask(predictor, prompts), prompts.targets == second_targets
        assert answers.logits is not None
        is_right, sure = answers.predictions == prompts.targets, answers.logits.abs().sigmoid()
        scores = {
            f"accuracy_{families[0]}": accuracy(answers, prompts.targets),
            f"accuracy_{families[1]}": accuracy(answers, second_targets),
            "agreement": agree.double().mean(1),
            "accuracy_agreeing": share_among(is_right, agree),
            "confidence_agreeing": share_among(sure, agree),
            "confidence_differing": share_among(sure, ~agree),
        }
        tables.append(_table(scores, answers))
    return pd.concat(tables, ignore_index=True).reset_index(names="context")


def share_among(values: Tensor, among: Tensor) -> Tensor:
    """Each row's mean over some of its queries, or NaN if it has none of them."""
    return (values.double() * among).sum(1) / among.sum(1)
