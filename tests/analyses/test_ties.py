"""A tie earns its share, whichever label comes first."""

import pytest
import torch

from icl_lab.analyses.kinds import parse_analysis
from icl_lab.core.answers import Answers
from icl_lab.core.suites import SuiteSpec
from icl_lab.runs.config import RunConfig
from icl_lab.studies.evaluation import Evaluation


def task_of(**keys):
    return RunConfig.parse({"data": keys}).data


@pytest.mark.parametrize(
    ("keys", "reference", "share"),
    [
        ({"kind": "items", "zipf": 2}, "uniform", 1 / 32),
        ({"kind": "items", "zipf": 2, "labels": 2}, "uniform", 1 / 2),
        ({"kind": "recall", "pairs": 4, "vocabulary": 64}, "uniform", 1 / 64),
        ({"kind": "recall", "pairs": 4, "vocabulary": 64}, "any_value", 1 / 4),
        ({"points": 1}, "knn", 1 / 2),
        ({"points": 1, "classes": 5}, "majority", 1 / 5),
    ],
)
def test_a_guess_scores_chance_on_every_context(keys, reference, share):
    task = task_of(**keys)
    scores = next(task.suites(SuiteSpec("test", 10, 3))).score(task.references()[reference])
    assert scores["accuracy"].tolist() == pytest.approx([share] * 10)


def test_only_the_labels_that_tie_for_first_place_share_it():
    chances = torch.tensor([[0.4, 0.2, 0.4]] * 3 + [[0.5, 0.25, 0.25]] * 2 + [[torch.nan] * 3])
    credit = Answers.from_probabilities(chances[None]).credit(torch.tensor([[0, 1, 2, 0, 1, 0]]))
    assert credit.tolist() == [[0.5, 0, 0.5, 1, 0, 0]]


def test_a_coin_fits_neither_of_two_functions(predictor_of):
    coin = predictor_of(lambda x, y, queries: torch.zeros(queries.shape[:2]))
    scores = Evaluation(parse_analysis({"kind": "mixture", "contexts": 3}), task_of()).score_with(
        coin
    )
    assert (scores.filter(like="accuracy") == 0.5).all(axis=None)


def test_a_logit_of_zero_is_a_guess_at_a_sign():
    task = task_of(kind="regression", families=["sparse-conjunction"])
    suite = next(task.suites(SuiteSpec("test", 4, 3)))
    answers = task.y_space.decode(torch.zeros(4, 3))
    assert suite.metric.score(next(suite.batches()), answers).tolist() == [0.5] * 4
