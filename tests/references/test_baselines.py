import pytest
import torch

from icl_lab.core.streams import Stream
from icl_lab.references.classifiers import BASELINES, Baseline
from icl_lab.studies.evaluation import Evaluation
from icl_lab.tasks.functions.analyses.accuracy import FunctionAccuracy
from icl_lab.tasks.functions.task import FunctionTask


def test_knn_gives_the_share_of_ones_among_the_five_nearest_points():
    prompts = FunctionTask().sample(3, Stream(0, "test"))
    queries = Stream(1, "test").normal(3, 20, 3)
    nearest = torch.cdist(queries, prompts.x).topk(5, largest=False).indices
    expected = prompts.y[:, None].take_along_dim(nearest, -1).mean(-1)
    found = Baseline("knn").predict(prompts.x, prompts.y, queries).logits.sigmoid()
    torch.testing.assert_close(found.float(), expected)


@pytest.mark.parametrize("name", BASELINES)
@pytest.mark.parametrize(("labels", "chance"), [([], 1 / 2), ([1], 2 / 3), ([0, 0, 0], 1 / 5)])
def test_a_context_without_both_labels_gets_laplaces_rule(name, labels, chance):
    x, y = torch.ones(1, len(labels), 3), torch.tensor([labels], dtype=torch.float32)
    answers = Baseline(name).predict(x, y, torch.zeros(1, 1, 3))
    assert answers.logits.sigmoid().item() == pytest.approx(chance)


@pytest.mark.parametrize(
    ("name", "family", "low", "high"),
    [
        ("majority", "R", 0.65, 0.85),  # 0.75 in the limit
        ("logistic", "LC", 0.95, 1),
        ("logistic", "CC", 0.5, 0.8),
        ("kernel", "CC", 0.85, 0.98),
        ("tree", "R", 0.98, 1),
    ],
)
def test_each_solves_the_family_that_suits_it(name, family, low, high):
    scores = Evaluation(
        FunctionAccuracy(families=[family], contexts=25), FunctionTask()
    ).score_with(Baseline(name))
    assert low < scores["accuracy"].mean() < high
