from dataclasses import replace

import pytest
import torch
from torch.nn import functional as F

import icl_lab
from icl_lab.config.overrides import merge
from icl_lab.core.streams import Stream
from icl_lab.models.sites import hooked


@pytest.fixture
def config(tiny):
    return tiny({"model.kind": "set", "data.regime": "noisy"})


@pytest.fixture
def network(config, lively):
    return lively(config).requires_grad_(False)


def prompt(points=11):
    stream = Stream(0, "test")
    y = (stream.uniform(3, points) < 0.5).float()
    return stream.normal(3, points, 3), y, stream.normal(3, 5, 3)


def test_a_head_is_the_mean_of_the_contexts_values_weighted_by_query_times_key(network):
    seen, layer = {}, network.layers[0]
    hooks = {
        site: lambda h, site=site: seen.update({site: h})
        for site in ("embedding", "layers.0.heads")
    }
    with hooked(network, hooks):
        network(*prompt())
    normed = F.layer_norm(seen["embedding"], [16])
    q, k, v = (
        part.unflatten(-1, (2, 8))
        for part in (layer.mixer.q(normed), *layer.mixer.kv(normed).chunk(2, -1))
    )
    expected = torch.einsum("bthd,bshd,bshe->bthe", q, k[:, :11], v[:, :11]) / 11
    torch.testing.assert_close(seen["layers.0.heads"], expected, atol=1e-4, rtol=1e-4)


@pytest.mark.parametrize("points", [0, 1, 30])
def test_no_query_sees_another_and_a_hook_changes_nothing(network, points):
    (x, y, queries), seen = prompt(points), []
    with hooked(network, {"layers.1.residual": seen.append}):
        apart = torch.cat([network(x, y, query) for query in queries.split(1, 1)], 1)
    assert seen[0].shape == (3, points + 1, 16)
    torch.testing.assert_close(network(x, y, queries), apart, atol=1e-4, rtol=0)


def test_the_pairs_of_the_context_count_and_their_order_does_not(network):
    x, y, queries = prompt()
    before = network(x, y, queries)
    torch.testing.assert_close(network(x.flip(1), y.flip(1), queries), before, atol=1e-4, rtol=0)
    assert not network(x, y.flip(1), queries).allclose(before, atol=1e-2)


def test_the_loss_is_on_clean_labels_that_the_model_was_not_shown(config, network):
    prompts = config.batch_at(1)
    queries = torch.cat([prompts.x[:, 7:], prompts.queries], 1)
    logits = network.answer(prompts.x[:, :7], prompts.y[:, :7], queries).logits
    truth = torch.cat([prompts.clean_y[:, 7:], prompts.targets], 1)
    expected = -torch.where(truth == 1, logits, -logits).sigmoid().log().mean(1)
    hidden = replace(prompts, y=torch.cat([prompts.y[:, :7], 1 - prompts.y[:, 7:]], 1))
    for either in (prompts, hidden):
        torch.testing.assert_close(network.losses(either), expected)


def test_it_never_trains_on_an_empty_context_or_takes_numbers_that_overflow(tiny, network):
    assert tiny({"model.kind": "set", "model.query_share": 0.99}).model.trained_context(11) == 1
    x, y, queries = prompt()
    network.check_prompt(1e7 * x, y, queries)
    assert network(1e7 * x, y, queries).isfinite().all()
    with pytest.raises(icl_lab.InputError, match="beyond"):
        network.check_prompt(1e12 * x, y, queries)


def test_it_learns_regression_in_moments(tmp_path):
    run = {"data": {"kind": "regression", "dim": 2, "points": 20}, "model": {"kind": "set"}}
    model = icl_lab.train(run | {"train": {"steps": 200, "validations": 1}}, tmp_path, threads=1)
    prompts = icl_lab.sample(run, 200, seed=1)
    errors = model.predict(prompts.x, prompts.y, prompts.queries).predictions - prompts.targets
    assert errors.square().mean() < 0.2 * prompts.targets.square().mean()


def test_the_analyses_look_inside_it(tiny_keys, tmp_path):
    base = merge(tiny_keys, {"model": {"kind": "set"}})
    kinds = [
        {"kind": "heads", "ablation": "mean", "top": [2]},
        {"kind": "head_groups"},
        {"kind": "patching"},
    ]
    analyses = [keys | {"contexts": 4} for keys in kinds]
    table = icl_lab.run({"base": base, "analyses": analyses}, tmp_path, threads=1).table
    assert set(table["experiment"]) == {"heads", "head_groups", "patching"}
    last = table.query("metric == 'follows_donor' and layer == 2")
    assert last.groupby("tokens")["value"].mean().to_dict() == {"context": 0, "queries": 1}
    with pytest.raises(icl_lab.InputError, match="needs attention weights"):
        icl_lab.run({"base": base, "analyses": [{"kind": "attention"}]}, tmp_path / "other")
