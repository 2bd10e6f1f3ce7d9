import numpy as np
import pandas as pd
import pytest
import torch

from icl_lab.analyses.heads import Heads, layer_shares, overlap
from icl_lab.models.predictor import ModelPredictor


def noisy(means, seed=0):
    return np.random.default_rng(seed).normal(means, 0.01, (100, len(means)))


def planted(config):
    """A network that answers with the context's majority label, through head 1 of layer 0."""
    network = config.new_network().requires_grad_(False)
    for weight in network.parameters():
        weight.zero_()
    network.layout.token_in.weight[:2, -1] = torch.tensor([1, -1])  # the previous label
    network.layers[0].qkv.weight[32 + 8, 0] = 1  # into the values of head 1
    network.layers[0].mix.weight[2:4, 8] = torch.tensor([1, -1])
    network.out.weight[0, 2:4] = torch.tensor([1, -1])
    return ModelPredictor(network)


def test_a_planted_head_is_found(tiny):
    config, analysis = tiny({"data.families": ["R"]}), Heads(top=[])
    predictor = planted(config)
    table = pd.DataFrame(analysis.summarise(analysis.score(predictor, config.data)))
    by_head = table.dropna(subset="head").set_index(["metric", "layer", "head"]).sort_index()
    assert by_head.loc["accuracy_drop", "value"].ne(0).tolist() == [False, True, False, False]
    assert by_head.loc[("accuracy_drop", 0, 1), "value"] > 0.15  # 0.75 falls to 0.5
    np.testing.assert_equal(by_head.loc["layer_share", "value"].tolist(), [0, 1, np.nan, np.nan])


def test_shares_of_a_layer_are_undefined_when_its_drops_cancel():
    assert [s.value for s in layer_shares(noisy([0.3, 0.1]))] == pytest.approx(
        [0.75, 0.25], abs=0.01
    )
    assert all(np.isnan(share.value) for share in layer_shares(noisy([0.1, -0.1])))


@pytest.mark.parametrize(
    ("second", "expected"), [([3, 4, 1, 2], 1), ([4, 1, 3, 2], 0.5), ([1, 2, 3, 4], 0)]
)
def test_overlap_counts_the_heads_in_both_top_lists(second, expected):
    assert overlap(noisy([4, 3, 2, 1]), noisy(second, 1), top=2)[:3] == (expected,) * 3


def test_heads_that_do_nothing_overlap_only_by_chance():
    assert overlap(np.zeros((5, 16)), np.zeros((5, 16)), top=10).value == 0.625
