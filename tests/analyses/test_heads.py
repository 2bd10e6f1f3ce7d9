import numpy as np
import pandas as pd
import pytest
import torch

from icl_lab.analyses.ablation import Ablator
from icl_lab.analyses.head_groups import HeadGroups
from icl_lab.analyses.heads import Heads, correlations, layer_shares, overlaps
from icl_lab.core.prompts import ask
from icl_lab.models.predictor import ModelPredictor
from icl_lab.studies.evaluation import Evaluation


def noisy(means, seed=0):
    return np.random.default_rng(seed).normal(means, 0.01, (100, len(means)))


def planted(config):
    """A network that answers with the context's majority label, through head 1 of layer 0."""
    network = config.new_network().requires_grad_(False)
    for weight in network.parameters():
        weight.zero_()
    network.codec.token_in.weight[:2, -1] = torch.tensor([1, -1])  # the previous label
    network.layers[0].mixer.qkv.weight[32 + 8, 0] = 1  # into the values of head 1
    network.layers[0].mixer.mix.weight[2:4, 8] = torch.tensor([1, -1])
    network.out.weight[0, 2:4] = torch.tensor([1, -1])
    return ModelPredictor(network)


@pytest.mark.parametrize("ablation", ["zero", "mean"])
def test_a_planted_head_is_found(tiny, ablation):
    config, analysis = tiny({"data.families": ["R"]}), Heads(top=[], ablation=ablation)
    predictor = planted(config)
    table = pd.DataFrame(
        analysis.summarise(Evaluation(analysis, config.data).score_with(predictor), config.data)
    )
    by_head = table.dropna(subset="head").set_index(["metric", "layer", "head"]).sort_index()
    assert by_head.loc["accuracy_drop", "value"].ne(0).tolist() == [False, True, False, False]
    assert by_head.loc[("accuracy_drop", 0, 1), "value"] > 0.15  # 0.75 falls to 0.5
    np.testing.assert_equal(by_head.loc["layer_share", "value"].tolist(), [0, 1, np.nan, np.nan])


def test_a_group_with_the_planted_head_costs_more_than_a_random_one(tiny):
    config, groups = tiny(), {"idle": [[0, 0], [1, 0], [1, 1]]}
    analysis = HeadGroups(families=["R", "GQ"], size=1, contexts=50, groups=groups)
    table = pd.DataFrame(
        analysis.summarise(
            Evaluation(analysis, config.data).score_with(planted(config)), config.data
        )
    )
    found = table.query("family == 'R'").set_index(["metric", "group"])["value"].to_dict()
    drop = found["accuracy_drop", "own top"]
    assert drop == found["accuracy_drop", "top of the other"] > 0.1
    assert found["accuracy_drop", "idle"] == 0
    assert found["drop_beyond_random", "own top"] == pytest.approx(0.75 * drop, abs=0.06)


def test_a_head_with_a_constant_output_is_missed_at_zero_and_not_at_its_mean(tiny, lively):
    config = tiny({"model.kind": "gpt2"})
    network = lively(config).requires_grad_(False)
    network.layers[0].mixer.qkv.weight[32:40] = 0  # head 0's values are its bias alone
    whole, prompts = ModelPredictor(network), config.batch_at(1)
    at_zero, at_mean = (
        ask(Ablator(whole, ablation).without([(0, 0)]), prompts).logits
        for ablation in ("zero", "mean")
    )
    torch.testing.assert_close(at_mean, ask(whole, prompts).logits)
    assert not torch.allclose(at_zero, at_mean, atol=1e-3)


def test_shares_of_a_layer_are_undefined_when_its_drops_cancel():
    assert [s.value for s in layer_shares(noisy([0.3, 0.1]))] == pytest.approx(
        [0.75, 0.25], abs=0.01
    )
    assert all(np.isnan(share.value) for share in layer_shares(noisy([0.1, -0.1])))


@pytest.mark.parametrize(
    ("second", "expected"), [([3, 4, 1, 2], 1), ([4, 1, 3, 2], 0.5), ([1, 2, 3, 4], 0)]
)
def test_overlap_counts_the_heads_in_both_top_lists(second, expected):
    overlap, _, within_family, lost = overlaps(noisy([4, 3, 2, 1]), noisy(second, 1), top=2)
    assert overlap[:3] == (expected,) * 3
    assert (within_family.value, lost.value) == (1, 1 - expected)


def test_heads_that_do_nothing_overlap_only_by_chance():
    overlap, beyond_chance, *_ = overlaps(np.zeros((5, 16)), np.zeros((5, 16)), top=10)
    assert (overlap.value, beyond_chance.value) == (0.625, 0)


def test_the_correlation_of_drops_is_pearsons_and_shows_when_one_head_carries_it():
    generator = np.random.default_rng(0)
    means = generator.normal(size=(2, 16))
    means[:, 3] = 30
    first, second = means[:, None] + generator.normal(0, 0.1, (2, 50, 16))
    whole, without_top, within = correlations(first, second)
    rest = np.delete([first.mean(0), second.mean(0)], 3, axis=1)
    assert whole.value == pytest.approx(np.corrcoef(first.mean(0), second.mean(0))[0, 1])
    assert without_top.value == pytest.approx(np.corrcoef(rest)[0, 1])
    assert without_top.ci_high < 0.6 < 0.9 < whole.ci_low < within.ci_low


def test_heads_that_do_nothing_have_no_correlation():
    assert np.isnan(correlations(np.zeros((10, 8)), np.zeros((10, 8)))[0].value)
