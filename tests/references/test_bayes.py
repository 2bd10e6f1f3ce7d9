"""The sampler against closed forms, grids and brute force, none of which uses its code."""

import numpy as np
import pytest
import torch
from scipy import stats

from icl_lab.core.prompts import ask
from icl_lab.core.streams import Stream
from icl_lab.core.suites import SuiteSpec
from icl_lab.tasks.functions.bayes import Bayes, Selector
from icl_lab.tasks.functions.prompts import PromptSampler
from icl_lab.tasks.functions.task import FunctionTask

REGIMES = {
    "vanilla": {"weights": [3, 1]},
    "literal": {"regime": "blended", "weights": [3, 1]},
    "dirichlet": {"regime": "blended", "blend_concentration": 0.3},
    "noisy": {"regime": "noisy", "noise": 0.2, "noisy_share": 0.5},
}


def chances(predictor, x, y, queries):
    return predictor.predict(x, y, queries).logits.sigmoid().numpy()


def contexts(data, count, queries=30):
    prompts = data.sample(count, Stream(1, "test"))
    return prompts.x, prompts.y, Stream(2, "test").normal(count, queries, data.dim)


def test_one_point_of_a_linear_function_gives_one_minus_the_angle_over_pi():
    data = FunctionTask(families=["LC"], points=2)
    x, y, queries = contexts(data, 5)
    same_side = 1 - torch.cosine_similarity(x, queries, -1).acos() / torch.pi
    expected = torch.where(y == 1, same_side, 1 - same_side)
    found = chances(Bayes(data, particles=1024), x, y, queries)
    assert found == pytest.approx(expected.numpy(), abs=0.03)


def test_a_threshold_has_a_truncated_normal_posterior():
    data = FunctionTask(families=["R"], dim=1, points=30)
    x, y, _ = contexts(data, 8)
    low = x[..., 0].where(y == 0, -9).amax(1, keepdim=True)
    high = x[..., 0].where(y == 1, 9).amin(1, keepdim=True)
    queries = low + (high - low) * torch.linspace(-0.2, 1.2, 15)
    expected = stats.truncnorm.cdf(queries, low, high)
    found = chances(Bayes(data, particles=512), x, y, queries[..., None])
    assert found == pytest.approx(expected, abs=0.05)


def test_a_vanilla_mixture_matches_a_grid_over_angles():
    data = FunctionTask(dim=2, points=25, weights=[1, 3])
    angles = (np.arange(3000) + 0.5) * 2 * np.pi / 3000
    directions = np.stack([np.cos(angles), np.sin(angles)], 1)
    prompt = contexts(data, 6)
    found = chances(Bayes(data, particles=2048), *prompt)
    for x, y, queries, given in zip(*map(np.asarray, prompt), found, strict=True):
        sides, at_queries = np.sign(directions @ x.T), np.sign(directions @ queries.T)
        as_labelled = sides * (2 * y - 1)
        lc_fits, cc_fits = as_labelled.sum(1) == 24, (as_labelled @ sides.T == 24).nonzero()
        labels = np.vstack([at_queries[lc_fits], at_queries[cc_fits[0]] * at_queries[cc_fits[1]]])
        weights = np.repeat([0.25 / 3000, 0.75 / 3000**2], [lc_fits.sum(), len(cc_fits[0])])
        assert given == pytest.approx(weights @ (labels > 0) / weights.sum(), abs=0.04)


def drawn_labels(family, points, count, generator):
    """[functions, points], written from the families' definitions."""
    if family == "MLP":
        units = generator.standard_normal((8, count, 5), np.float32)
        return sum(u[:, 4:] * np.tanh(3 * (u[:, :3] @ points.T + u[:, 3:4])) for u in units) > 0
    w, v = generator.normal(size=(2, count, 3)) @ points.T
    b = generator.normal(size=(count, 1))
    square = generator.normal(size=(count, 9)) @ np.einsum("pi,pj->ijp", points, points).reshape(
        9, -1
    )
    on_axis = points.T[generator.integers(3, size=count)]
    return {"LC": w, "CC": w * v, "QC": square, "R": on_axis - b, "GQ": square + w + b}[family] > 0


@pytest.mark.parametrize(
    ("families", "regime"),
    [(["LC", "CC"], name) for name in REGIMES]
    + [(["R", "QC"], "literal"), (["GQ", "R"], "vanilla")],
)
def test_it_matches_weighted_draws_from_the_prior(families, regime):
    data = FunctionTask.parse({"families": families, "points": 8} | REGIMES[regime])
    prompt, generator, count = contexts(data, 3, 8), np.random.default_rng(0), 100_000
    found = chances(Bayes(data, particles=1024), *prompt)
    for x, y, queries, given in zip(*map(np.asarray, prompt), found, strict=True):
        first, second = (
            drawn_labels(f, np.vstack([x, queries]), count, generator) for f in families
        )
        lots = generator.random((2, count, 1))
        share = {
            "vanilla": lots[0] < 0.75,
            "literal": 0.75,
            "dirichlet": generator.beta(0.3, 0.3, (count, 1)),
            "noisy": lots[0] < 0.5,
        }[regime]
        clean = share * first + (1.0 - share) * second
        noise = 0.2 * (lots[1] < 0.5) * (regime == "noisy")
        shown = clean[:, :7] * (1 - 2 * noise) + noise
        weights = np.where(y == 1, shown, 1 - shown).prod(1)
        assert given == pytest.approx(weights @ clean[:, 7:] / weights.sum(), abs=0.05)


def test_a_random_network_matches_the_draws_from_its_prior_that_fit():
    data = FunctionTask(families=["MLP"], points=7)
    x, y, queries = contexts(data, 1, 8)
    labels = drawn_labels("MLP", np.vstack([x[0], queries[0]]), 100_000, np.random.default_rng(0))
    fitting = labels[(labels[:, :6] == y.numpy()).all(1), 6:]
    found = chances(Bayes(data, particles=256), x, y, queries)
    assert found[0] == pytest.approx(fitting.mean(0), abs=0.05)


def overconfidence(predictor, data, count):
    """In standard errors: a calibrated predictor is right as often as it is sure."""
    sampled = data.model_copy(update={"points": data.points + 60}).sample(count, Stream(3, "test"))
    x, queries = sampled.x.split([data.points - 1, 60], 1)
    answers = predictor.predict(x, sampled.y[:, :-60], queries)
    is_right = answers.predictions == sampled.clean_y[:, -60:]
    gaps = (answers.logits.abs().sigmoid() - is_right.float()).mean(1)
    return float(gaps.mean() / gaps.std() * count**0.5)


@pytest.mark.parametrize("regime", REGIMES)
@pytest.mark.parametrize(("points", "count"), [(8, 150), (100, 30)])
def test_it_is_calibrated_on_its_own_prior(regime, points, count):
    data = FunctionTask.parse({"points": points} | REGIMES[regime])
    assert abs(overconfidence(Bayes(data), data, count)) < 3


def test_it_is_overconfident_on_another_prior():
    assert overconfidence(Bayes(FunctionTask()), FunctionTask(regime="noisy", points=8), 150) > 5


@pytest.mark.parametrize("predictor", [Bayes(FunctionTask()), Selector(FunctionTask())])
def test_an_answer_depends_on_its_own_context_alone(predictor):
    x, y, queries = contexts(FunctionTask(points=20), 4)
    alone = chances(predictor, x[2:3], y[2:3], queries[2:3, :5])
    assert alone == pytest.approx(chances(predictor, x, y, queries)[2:3, :5], abs=1e-5)


def test_noise_is_assumed_only_where_no_function_fits():
    """At rate r, two labels against one leave odds of (1 - r) to r."""
    data, x = FunctionTask(families=["LC"]), torch.ones(2, 3, 3)
    y = torch.tensor([[1.0, 1, 1], [1, 1, 0]])
    for rate in (0.05, 0.3):
        answers = Bayes(data, rate, particles=1024).predict(x, y, x[:, :1])
        assert answers.diagnostics["assumed_noise"].tolist() == [False, True]
        assert answers.logits.sigmoid()[:, 0].tolist() == pytest.approx([1, 1 - rate], abs=0.02)


def test_the_sampler_says_when_it_has_failed():
    easy, hard = FunctionTask(families=["LC"]), FunctionTask(families=["CC"], dim=12, points=60)
    assert not Bayes(easy).predict(*contexts(easy, 10)).diagnostics["failed"].any()
    assert Bayes(hard, particles=2).predict(*contexts(hard, 3)).diagnostics["failed"].all()


def test_the_selector_makes_as_few_errors_as_any_line_of_a_fine_grid():
    x, y, _ = contexts(FunctionTask(families=["LC"], dim=2, points=30, regime="noisy"), 10)
    angles = torch.linspace(0, 2 * torch.pi, 5000)
    on_grid = x @ torch.stack([angles.cos(), angles.sin()]) > 0
    fewest = (on_grid != y[..., None]).sum(1).amin(1)
    assert (
        (Selector(FunctionTask(families=["LC"])).predict(x, y, x).predictions != y)
        .sum(1)
        .equal(fewest)
    )


def test_the_selector_picks_the_family_that_fits():
    for family in ("LC", "CC"):
        prompts = next(PromptSampler(SuiteSpec("test", 10, 200), FunctionTask()).of_family(family))
        answers = ask(Selector(FunctionTask()), prompts)
        assert (answers.predictions == prompts.targets).float().mean(1).min() > 0.88
        assert answers.logits.isinf().all()
