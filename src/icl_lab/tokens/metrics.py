"""Accuracy and log loss over the queries that have a target."""

from dataclasses import replace

from torch import Tensor

from icl_lab.core import metrics
from icl_lab.core.prompts import UNSCORED, Answers, Prompts


def _accuracy(prompts: Prompts, answers: Answers) -> Tensor:
    return metrics.share_among(answers.credit(prompts.targets), prompts.targets != UNSCORED)


def _log_loss(prompts: Prompts, answers: Answers) -> Tensor:
    assert answers.logits is not None
    is_scored, targets = prompts.targets != UNSCORED, prompts.targets.clamp_min(0)
    losses = -answers.logits.double().log_softmax(-1).gather(-1, targets[..., None])[..., 0]
    return metrics.share_among(losses.where(is_scored, 0), is_scored)


ACCURACY = replace(metrics.ACCURACY, score=_accuracy)
LOG_LOSS = replace(metrics.LOG_LOSS, score=_log_loss)
