"""Head patching, path patching and the logit lens, on models whose circuits are built by hand."""

import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import icl_lab
from icl_lab.analyses.kinds import parse_analysis
from icl_lab.core.prompts import ask
from icl_lab.core.suites import SuiteSpec
from icl_lab.models.predictor import ModelPredictor
from icl_lab.runs.config import RunConfig
from icl_lab.studies.evaluation import Evaluation
from icl_lab.studies.study_file import read_study

EXAMPLES = Path(__file__).parents[2] / "examples"
SUMS = {"kind": "arithmetic", "digits": 2, "shots": 2}
IRIS = {"kind": "table", "path": "sklearn:iris", "positive": 0}


class relay(nn.Module):
    """Estimates w as the mean of y·x so far. In layer 0, head 0 holds that mean, and head 1 holds
    x, which the answer needs but no label changes. Layer 1 reads the mean as its values. Its head
    0 passes on half of it, and its head 1 a fifth. The other 30% reach the answer directly."""

    def __init__(self, dim):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(()))
        self.embedding, self.heads = icl_lab.Site(), icl_lab.Site()
        self.v, self.residual = icl_lab.Site(), icl_lab.Site()

    def forward(self, xs, ys):
        h = self.embedding(torch.zeros_like(xs))
        sums = nn.functional.pad((xs * ys[..., None]).cumsum(1), (0, 0, 1, -1))
        means = sums / torch.arange(xs.shape[1]).clamp_min(1)[:, None]
        w, x = self.heads(torch.stack([means, xs], 2)).unbind(2)
        h = self.residual(h + 0.3 * w * x)
        passed = self.heads(self.v(torch.stack([0.5 * w, 0.2 * w], 2)))
        return self.gain * self.residual(h + passed.sum(2) * x).sum(-1)


class narrowing(relay):
    def forward(self, xs, ys):
        return self.residual(self.embedding(xs)[..., :1])[..., 0] * self.gain


@pytest.fixture
def planted():
    icl_lab.model(relay)
    data = {"kind": "regression", "dim": 3, "points": 41}
    config = RunConfig.parse({"data": data, "model": {"kind": "relay"}})
    return config, config.new_network()


@pytest.fixture(scope="module")
def induction():
    """The built-in token model, set by hand to recall. Layer 0's head 1 copies the token before,
    and layer 1's head 0 looks for its own token in those copies, and writes the token that it finds
    there. The other two heads write nothing."""
    data = {"kind": "recall", "vocabulary": 12, "pairs": 4}
    model = {"width": 48, "mlp": "none", "position_encoding": "learned"}
    config = RunConfig.parse({"data": data, "model": model})
    network, eye = config.new_network().requires_grad_(False), torch.eye(12)
    for weight in network.parameters():
        weight.zero_()
    token, place, previous, answer = (slice(start, start + 12) for start in range(0, 48, 12))
    network.codec.token_in.weight[:, token] = eye
    network.positions.weight[:, place] = eye
    circuit = [(1, place, place, eye.roll(1, 0), previous), (0, token, previous, eye, answer)]
    for block, (head, asks, offers, shift, writes) in zip(network.layers, circuit, strict=True):
        (q, k, v), own = block.mixer.qkv.weight.chunk(3), slice(24 * head, 24 * head + 12)
        centred = eye - 1 / 12  # so that the norm's mean drops out
        q[own, asks], k[own, offers], v[own, token] = 4 * centred, 4 * shift @ centred, centred
        block.mixer.mix.weight[writes, own] = eye / 5
    network.layers[1].mixer.mix.weight[:, :6] = 0  # the first key has only itself before it
    network.out.weight[:, answer] = eye
    return config, network


def results(config, network, **keys):
    analysis = parse_analysis(keys)
    analysis.check(config)
    scores = Evaluation.of(analysis, config).score_with(ModelPredictor(network))
    return pd.DataFrame(analysis.summarise(scores.set_axis(scores["context"]), config.data))


def effects(table, metric="patching_effect"):
    rows = table[table["metric"] == metric]
    return rows.pivot(index="layer", columns="head", values="value").to_numpy()


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"kind": "head_patching"}, [[1, 0], [0.5, 0.2]]),
        ({"kind": "path_patching"}, [[0.3, 0], [0.5, 0.2]]),
        ({"kind": "path_patching", "receiver": "model.v"}, [[0.7, 0]]),
        ({"kind": "path_patching", "receiver": "model.v", "receiver_heads": 1}, [[0.2, 0]]),
        ({"kind": "path_patching", "receiver": "model.heads.1", "receiver_heads": 0}, [[0.5, 0]]),
    ],
)
def test_each_path_gets_the_share_that_was_built_in(planted, keys, expected):
    table = results(*planted, contexts=10, **keys)
    np.testing.assert_allclose(effects(table), expected, atol=1e-5)
    (top,) = table.query("metric == 'top_head_effect'")["value"]
    assert top == pytest.approx(np.max(expected), abs=1e-5)


def test_a_change_in_a_random_direction_moves_the_answer_nowhere(planted):
    null = results(*planted, kind="head_patching", contexts=200).query("metric == 'random_effect'")
    assert ((null["ci_low"] <= 0) & (null["ci_high"] >= 0)).all()
    assert 0.05 < null["ci_high"].iloc[0] - null["ci_low"].iloc[0] < 0.3


def test_two_families_that_use_one_circuit_correlate_fully(planted):
    data = planted[0].data.model_dump() | {"families": ["linear", "sparse"], "dim": 4}
    config = RunConfig.parse({"data": data, "model": {"kind": "relay"}})
    table = results(config, config.new_network(), kind="head_patching", contexts=4)
    found = table.query("family == 'linear+sparse'").set_index("metric")["value"]
    assert found["effect_correlation"] == pytest.approx(1)


def test_the_interval_of_a_ratio_covers_it():
    """Gaps vary widely, and the head carries 0.4 of each, with noise."""
    generator, analysis, covered = (
        np.random.default_rng(0),
        parse_analysis({"kind": "head_patching"}),
        0,
    )
    for _ in range(100):
        gap = generator.exponential(size=60) * (generator.random(60) < 0.8)
        moved = gap * generator.normal(0.4, 0.3, 60)
        columns = {"gap": gap, "patching_effect": moved, "random_effect": 0, "layer": 0, "head": 0}
        row = next(analysis.summarise(pd.DataFrame(columns).reset_index(names="context"), None))
        assert row["value"] == pytest.approx(moved.sum() / gap.sum())
        covered += row["ci_low"] < 0.4 < row["ci_high"]
    assert 88 <= covered < 100


def test_the_lens_meets_its_closed_form(planted):
    """A share s of the mean of 40 points in 3 dimensions has an error of (1 − s)² + 0.1 s²."""
    table = results(*planted, kind="logit_lens", contexts=1000, queries=2)
    assert table["layer"].tolist() == [0, 1, 2]
    assert table["value"].tolist() == pytest.approx([1, 0.499, 0.1], rel=0.12)


def test_an_induction_circuit_is_found_in_the_built_in_model(induction):
    """A donor's values differ, so its answer travels by the values of layer 1's head 0 alone."""
    lens = results(*induction, kind="logit_lens", contexts=25).query("metric == 'accuracy'")
    assert lens["value"].tolist() == pytest.approx([1 / 12, 1 / 12, 1])
    for kind in ("head_patching", "path_patching"):
        found = effects(results(*induction, kind=kind, contexts=25))
        np.testing.assert_allclose(found, [[0, 0], [1, 0]], atol=0.02)


def test_the_path_from_a_previous_token_head_ends_in_keys(induction, monkeypatch):
    """Donors whose keys are shuffled keep each value in its place, so only the matching changes."""

    def with_moved_keys(_task, recipients, _others):
        context = recipients.context.clone()
        context[:, ::2] = context[:, ::2].roll(1, 1)
        return recipients.with_tensors(context=context)

    monkeypatch.setattr(type(induction[0].data), "donors_for", with_moved_keys)
    for receiver, expected in {"layers.1.k": 1, "layers.1.q": 0, "layers.1.v": 0}.items():
        found = effects(results(*induction, kind="path_patching", contexts=25, receiver=receiver))
        np.testing.assert_allclose(found, [[0, expected]], atol=0.02)


def test_a_token_tasks_donors_ask_the_same_question():
    recall, markov = (
        RunConfig.parse({"data": data}).data
        for data in ({"kind": "recall", "length": 60}, {"kind": "markov", "order": 2})
    )
    own, donors = next(next(recall.donor_pairs(SuiteSpec("", 25, 1))).pairs())
    assert own.queries.equal(donors.queries)
    is_asked = own.targets >= 0
    answers = ask(recall.references()["ideal"], donors).predictions
    assert answers[is_asked].long().equal(donors.targets[donors.targets >= 0])
    assert (own.targets != donors.targets)[is_asked].double().mean() > 0.9

    own, donors = next(next(markov.donor_pairs(SuiteSpec("", 25, 1))).pairs())
    assert own.tokens[:, -2:].equal(donors.tokens[:, -2:])
    assert (own.parameters != donors.parameters).all()


@pytest.mark.parametrize(
    ("data", "model"),
    [
        ({"families": ["LC"], "points": 4}, {"layout": "interleaved"}),
        ({"families": ["LC"], "points": 4, "classes": 3}, {"kind": "set"}),
        ({"kind": "markov", "states": 4, "length": 5}, {}),
        (SUMS, {"kind": "decoder", "digit_order": "highest_first"}),
    ],
)
def test_a_lone_head_carries_the_whole_answer(lively, data, model):
    """A query's own token is the same in both prompts, so the context reaches it by that head."""
    config = RunConfig.parse(
        {"data": data, "model": {"width": 16, "layers": 1, "heads": 1} | model}
    )
    network = lively(config)
    network.layers[0].mixer.mix.weight.data *= 10
    if data is SUMS:  # whose head leans to a token's own example
        network.layers[0].mixer.pattern.hooked(lambda seen: (seen > 0).float())
    table = results(config, network, kind="head_patching", contexts=50)
    np.testing.assert_allclose(effects(table), [[1]], atol=1e-4)


def test_a_model_that_ignores_its_context_gets_no_number(tiny):
    config = tiny({"data.families": ["LC"], "model.layout": "interleaved"})
    table = results(config, config.new_network(), kind="head_patching", contexts=4)
    assert table["value"].isna().all()


@pytest.mark.parametrize("kind", ["decoder", "encoder_decoder"])
def test_the_lens_is_the_model_without_its_later_blocks(lively, kind):
    """Modulo 2, so that a model with random weights is often right."""
    model = {"kind": kind, "width": 8, "layers": 2}
    config = RunConfig.parse(
        {"data": SUMS | {"modulus": 2, "coefficients": [[0, 1]] * 2}, "model": model}
    )
    network, analysis = lively(config), parse_analysis({"kind": "logit_lens", "contexts": 20})
    network.out.bias.data[2:] = -100
    scores = Evaluation.of(analysis, config).score_with(ModelPredictor(network))
    del (network.layers if kind == "decoder" else network.decoder)[1]
    expected = next(analysis.suites(config.data)).score(ModelPredictor(network))["accuracy"]
    assert scores.query("layer == 1")["accuracy"].tolist() == expected.tolist()
    assert scores.query("layer == 2")["accuracy"].tolist() != expected.tolist()


@pytest.mark.usefixtures("blank_figures")
@pytest.mark.slow
def test_a_study_draws_all_three_for_a_users_token_task(tiny_keys, tmp_path):
    runpy.run_path(str(EXAMPLES / "hmm.py"))
    analyses = [
        {"kind": kind, "contexts": 4} for kind in ("head_patching", "path_patching", "logit_lens")
    ]
    study = {"base": tiny_keys | {"data": {"kind": "casino"}}, "analyses": analyses}
    found = icl_lab.run(study, tmp_path, threads=1, quiet=True)
    assert set(found.table.query("experiment == 'logit_lens'")["predictor"]) == {"base", "uniform"}
    figures = found.figures()
    assert {"head_patching-base-seed0", "path_patching-base-seed0", "logit_lens"} <= set(figures)
    cells = figures["path_patching-base-seed0"].axes[0].images[0].get_array().filled(np.nan)
    np.testing.assert_allclose(
        cells, 100 * effects(found.table.query("experiment == 'path_patching'"))
    )


@pytest.mark.parametrize(
    ("base", "analysis", "cause"),
    [
        ({"data": SUMS | {"shots": 0}}, {"kind": "head_patching"}, "this run has none"),
        ({"model": "none"}, {"kind": "logit_lens"}, "`model` is none"),
        ({"data": SUMS, "model": {"kind": "hf"}}, {"kind": "logit_lens"}, "two layers"),
        ({"data": SUMS, "model": {"kind": "hf"}}, {"kind": "path_patching"}, "named `heads`"),
        ({}, {"kind": "head_patching", "data": IRIS}, "no labels"),
        ({}, {"kind": "path_patching", "receiver": "layers.1.key"}, "unknown site"),
        ({}, {"kind": "path_patching", "receiver": "layers.0.k"}, "no head comes before"),
        ({}, {"kind": "path_patching", "receiver_heads": [0]}, "needs a receiver"),
        ({}, {"kind": "path_patching", "receiver": "layers.1.mlp", "receiver_heads": [0]}, "shape"),
        ({}, {"kind": "path_patching", "receiver": "layers.1.v", "receiver_heads": [2]}, "has 2"),
    ],
)
def test_what_makes_no_sense_is_refused(base, analysis, cause):
    with pytest.raises(icl_lab.InputError, match=cause):
        read_study({"base": base, "analyses": [analysis]})


def test_the_lens_is_refused_where_the_stream_changes_shape():
    icl_lab.model(narrowing)
    study = {"base": {"data": {"kind": "regression"}, "model": {"kind": "narrowing"}}}
    with pytest.raises(icl_lab.InputError, match=r"in place of model\.residual"):
        read_study(study | {"analyses": [{"kind": "logit_lens"}]})
