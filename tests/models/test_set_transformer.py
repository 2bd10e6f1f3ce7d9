import math
from dataclasses import replace

import pytest
import torch
from torch.nn import functional as F

import icl_lab
from icl_lab.analyses.context_length import ContextLength
from icl_lab.config.overrides import merge
from icl_lab.core.streams import Stream
from icl_lab.models.points.set_transformer import training_lengths
from icl_lab.models.predictor import ModelPredictor
from icl_lab.models.sites import hooked
from icl_lab.runs.run import Run
from icl_lab.store.locating import SHIPPED
from icl_lab.store.migrations.mends import MENDS
from icl_lab.studies.evaluation import Evaluation
from icl_lab.studies.plan import Member
from icl_lab.studies.score_table import ScoreTable
from icl_lab.studies.subjects import TrainedModel


@pytest.fixture(params=[None, 0.4], ids=["every length", "one length"])
def config(tiny, request):
    return tiny({"model.kind": "set", "model.query_share": request.param, "data.regime": "noisy"})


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
    prompts = config.data.sample(40, Stream(0, "test"))
    lengths = torch.full([40], 7) if config.model.query_share else training_lengths(prompts)
    expected = []
    for row, kept in enumerate(lengths):
        one = prompts.rows([row])
        queries = torch.cat([one.x[:, kept:], one.queries], 1)
        logits = network.answer(one.x[:, :kept], one.y[:, :kept], queries).logits
        truth = torch.cat([one.clean_y[:, kept:], one.targets], 1)
        expected.append(-F.logsigmoid(torch.where(truth == 1, logits, -logits)).mean())
    is_shown = torch.arange(11) < lengths[:, None]
    hidden = replace(prompts, y=torch.where(is_shown, prompts.y, 1 - prompts.y))
    for either in (prompts, hidden):
        torch.testing.assert_close(network.losses(either), torch.stack(expected), atol=1e-4, rtol=0)


@pytest.mark.parametrize("inputs", ["normal", "signs"])
def test_it_trains_on_every_length_however_a_batch_is_split(tiny, inputs):
    prompts = tiny({"data.inputs": inputs}).data.sample(4000, Stream(0, "test"))
    lengths, n = training_lengths(prompts), torch.arange(12)
    expected = ((n + 3) / (n + 2)).log() / math.log(14 / 2)
    torch.testing.assert_close(lengths.bincount() / 4000, expected, atol=0.02, rtol=0)
    assert training_lengths(prompts.rows(slice(5, 9))).equal(lengths[5:9])


def test_by_default_it_is_calibrated_at_every_length(tmp_path):
    run = {"data": {"families": ["LC"], "dim": 2, "points": 17}, "model": {"kind": "set"}}
    keys = {"model.layers": 2, "model.width": 16, "train.steps": 400, "train.validations": 1}
    model = icl_lab.train(run, tmp_path, set=keys, threads=1, quiet=True)
    prompts = icl_lab.sample(run, 2000, seed=1)
    for length in range(17):
        answers = model.predict(prompts.x[:, :length], prompts.y[:, :length], prompts.queries)
        log_loss = F.binary_cross_entropy_with_logits(answers.logits, prompts.targets.float())
        assert log_loss < math.log(2) + (-0.03 if length else 0.001)
        confidence = answers.logits.abs().sigmoid().mean()
        accuracy = (answers.predictions == prompts.targets).float().mean()
        assert abs(confidence - accuracy) < 0.05


def test_with_no_examples_it_gives_the_labels_own_odds(tmp_path):
    @icl_lab.family(draw=lambda generator, dim: generator.normal(size=dim))
    def mostly_ones(w, x):
        return x @ w / w.norm() + 0.8416  # the normal distribution's 80th percentile

    data = {"families": ["mostly_ones"], "dim": 2, "points": 6}
    run = {"data": data, "model": {"kind": "set", "layers": 1, "width": 8}}
    keys = {"train.steps": 200, "train.batch_size": 32, "train.validations": 1}
    model = icl_lab.train(run, tmp_path, set=keys, threads=1, quiet=True)
    prompts = icl_lab.sample(run, 200, seed=1)
    answers = model.predict(prompts.x[:, :0], prompts.y[:, :0], prompts.queries)
    assert abs(answers.probabilities.mean() - 0.8) < 0.05


@pytest.mark.parametrize("classes", [2, 3])
def test_a_model_of_one_length_gives_labels_but_no_probabilities_far_from_it(tiny, lively, classes):
    keys = {"model.kind": "set", "model.query_share": 0.4, "data.classes": classes}
    network = lively(tiny(keys | {"data.families": ["LC"]}))  # it trains after 7 points
    for points, is_near in {0: False, 2: False, 3: True, 11: True, 15: True, 16: False}.items():
        answers = ModelPredictor(network).predict(*prompt(points))
        assert (answers.probabilities.isfinite() == is_near).all()
        assert answers.predictions.equal(network.answer(*prompt(points)).predictions.double())


@pytest.mark.parametrize(("lengths", "is_outdated"), [([1, 64], True), ([64], False)])
def test_a_shipped_model_has_no_log_loss_after_one_example(tmp_path, lengths, is_outdated):
    run = Run.open(SHIPPED / "blended/vanilla")
    analysis = ContextLength.parse({"families": ["LC"], "lengths": lengths, "contexts": 4})
    test, model = Evaluation.of(analysis, run.config), TrainedModel("vanilla", run)
    scores = test.score(model)
    assert scores["log_loss"].isna().tolist() == (scores["context_points"] == 1).tolist()
    assert scores["accuracy"].notna().all()
    table = ScoreTable("", Member(name="vanilla", config=run.config), test, model, tmp_path)
    assert any(mend(table) for mend in MENDS) == is_outdated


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


@pytest.mark.usefixtures("blank_figures")
def test_the_analyses_look_inside_it(tiny_keys, tmp_path):
    base = merge(tiny_keys, {"model": {"kind": "set"}})
    kinds = [
        {"kind": "heads", "ablation": "mean", "top": [2], "queries": 5},
        {"kind": "head_groups", "queries": 5},
        {"kind": "patching"},
    ]
    analyses = [keys | {"contexts": 4} for keys in kinds]
    table = icl_lab.run({"base": base, "analyses": analyses}, tmp_path, threads=1).table
    assert set(table["experiment"]) == {"heads", "head_groups", "patching"}
    last = table.query("metric == 'follows_donor' and layer == 2")
    assert last.groupby("tokens")["value"].mean().to_dict() == {"context": 0, "queries": 1}
    with pytest.raises(icl_lab.InputError, match="needs attention weights"):
        icl_lab.run({"base": base, "analyses": [{"kind": "attention"}]}, tmp_path / "other")
