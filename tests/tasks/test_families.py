import numpy as np
import pytest
import torch

from icl_lab.core.streams import Stream
from icl_lab.tasks.functions.families import FAMILIES

# Table 1 of the paper, and the lab's MLP, for one point in d dimensions.
RULES = {
    "LC": lambda p, x, d: p @ x > 0,
    "CC": lambda p, x, d: (p[:d] @ x) * (p[d:] @ x) > 0,
    "QC": lambda p, x, d: x @ p.reshape(d, d) @ x > 0,
    "R": lambda p, x, d: x[np.argmax(p[:d])] > p[d],
    "GQ": lambda p, x, d: x @ p[: d * d].reshape(d, d) @ x + p[d * d : -1] @ x + p[-1] > 0,
    "MLP": lambda p, x, d: p[d + 1 :: d + 2] @ np.tanh(3 * p.reshape(8, -1) @ [*x, 1, 0]) > 0,
}


@pytest.mark.parametrize("dim", [1, 3, 7])
@pytest.mark.parametrize("name", FAMILIES.built_ins)
def test_labels_follow_the_papers_inequalities(name, dim):
    stream, family = Stream(0, "test"), FAMILIES[name]()
    parameters, x = family.draw(10, dim, stream), stream.normal(10, 20, dim)
    expected = [
        [RULES[name](p, point, dim) for point in points]
        for p, points in zip(parameters.numpy(), x.numpy(), strict=True)
    ]
    assert family.label(parameters, x).bool().tolist() == expected


def test_the_majority_label_scores_three_quarters_on_r():
    """With a standard normal threshold, the share of ones is uniform over functions."""
    stream, family = Stream(0, "test"), FAMILIES["R"]()
    ones = family.label(family.draw(4000, 3, stream), stream.normal(4000, 500, 3)).mean(1)
    assert torch.maximum(ones, 1 - ones).mean() == pytest.approx(0.75, abs=0.01)
