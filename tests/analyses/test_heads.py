import numpy as np
import pandas as pd
import pytest

from icl_lab.analyses.heads import Heads, layer_shares, overlap
from icl_lab.runs.run import Run
from icl_lab.store.run_folder import RunFolder
from icl_lab.training.hardware import Hardware


def noisy(means, seed=0):
    return np.random.default_rng(seed).normal(means, 0.01, (100, len(means)))


def test_only_a_head_that_is_wired_in_shows_a_drop(tiny, tmp_path):
    keys = {"data.families": ["LC"], "data.dim": 1, "train.steps": 150, "train.batch_size": 32}
    run = Run(tiny(keys), RunFolder(tmp_path))
    run.train(Hardware("cpu", 1))
    predictor, analysis = run.predictor(), Heads(top=[])
    predictor.network.layers[0].mix.weight.data[:, :8] = 0
    predictor.network.layers[1].mix.weight.data[:] = 0

    table = pd.DataFrame(analysis.summarise(analysis.score(predictor, run.config.data)))
    by_head = table.dropna(subset="head").set_index(["metric", "layer", "head"]).sort_index()
    assert by_head.loc["accuracy_drop", "value"].ne(0).tolist() == [False, True, False, False]
    assert by_head.loc[("accuracy_drop", 0, 1), "value"] > 0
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
