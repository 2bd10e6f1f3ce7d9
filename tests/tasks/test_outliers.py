"""A shift that places a query by its context goes by the context as it is shown."""

import pytest
import torch

from icl_lab.core.suites import SuiteSpec
from icl_lab.tasks.regression.shifts import Shift
from icl_lab.tasks.regression.task import RegressionTask

TASK = RegressionTask.parse({"dim": 6, "outliers": 0.6})


def shifted(name, points):
    return next(Shift.named(name).prompts(SuiteSpec("test", 25, 8, points=points), TASK, "linear"))


@pytest.mark.parametrize("points", [1, 5])
def test_a_repeated_query_is_in_its_context_with_its_label(points):
    prompts = shifted("repeated", points)
    is_same = (prompts.queries[:, :, None] == prompts.x[:, None]).all(-1)
    has_its_label = prompts.targets[:, :, None].isclose(prompts.y[:, None], atol=1e-5)
    assert (is_same & has_its_label).any(-1).all()
    assert not (prompts.queries == 1).all(-1).any(), "no query is an outlier"


def test_an_orthogonal_query_is_orthogonal_to_the_outliers_too():
    prompts = shifted("orthogonal", 4)
    assert (prompts.x == 1).all(-1).any()
    torch.testing.assert_close(
        prompts.queries @ prompts.x.mT, torch.zeros(25, 8, 4), atol=1e-4, rtol=0
    )
