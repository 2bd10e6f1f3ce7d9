"""A context's score, from a predictor's answers to its queries."""

from collections.abc import Iterable

import pandas as pd
import torch
from torch import Tensor
from torch.nn import functional as F

from icl_lab.data.prompts import Answers, Predictor, Prompts, ask


def accuracy(answers: Answers, targets: Tensor) -> Tensor:  # [batch]
    return (answers.predictions == targets).sum(1).double() / targets.shape[1]


def log_loss(answers: Answers, targets: Tensor) -> Tensor:  # [batch], in nats
    assert answers.logits is not None
    logits, targets = answers.logits.double(), targets.double()
    return F.binary_cross_entropy_with_logits(logits, targets, reduction="none").mean(1)


def score_contexts(predictor: Predictor, batches: Iterable[Prompts]) -> pd.DataFrame:
    """A row for each context: its number, accuracy and log loss."""
    scores: dict[str, list[float]] = {"accuracy": [], "log_loss": []}
    for prompts in batches:
        answers = ask(predictor, prompts)
        scores["accuracy"] += accuracy(answers, prompts.targets).tolist()
        scores["log_loss"] += log_loss(answers, prompts.targets).tolist()
    return pd.DataFrame(scores).reset_index(names="context")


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
    return table.astype({"answer": "Int64"}).reset_index(names="context")


def score_against_both(
    predictor: Predictor, batches: Iterable[tuple[Prompts, Tensor]], families: tuple[str, ...]
) -> pd.DataFrame:
    """A row for each context of two functions: accuracy against each, and their own agreement."""
    rows = []
    for prompts, second_targets in batches:
        answers = ask(predictor, prompts)
        scores = [accuracy(answers, targets) for targets in (prompts.targets, second_targets)]
        agreement = (prompts.targets == second_targets).double().mean(1)
        rows += torch.stack([*scores, agreement], 1).tolist()
    columns = [*(f"accuracy_{family}" for family in families), "agreement"]
    return pd.DataFrame(rows, columns=columns).reset_index(names="context")
