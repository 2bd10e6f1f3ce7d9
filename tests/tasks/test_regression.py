import pytest
import torch

from icl_lab.core.streams import Stream
from icl_lab.core.suites import SuiteSpec
from icl_lab.errors import InputError
from icl_lab.tasks.regression.families import FAMILIES
from icl_lab.tasks.regression.shifts import Shift
from icl_lab.tasks.regression.task import RegressionTask


def data(**keys):
    return RegressionTask.parse(keys)


def weights_of(prompts, features=lambda x: x):
    return torch.linalg.lstsq(features(prompts.x), prompts.y[..., None]).solution[..., 0]


def shifted(name, length=3, contexts=500, **keys):
    spec = SuiteSpec("t", contexts, 4, points=length)
    batches = list(Shift.named(name).prompts(spec, data(**keys), "linear"))
    parts = ("x", "y", "queries", "targets")
    return [torch.cat([getattr(batch, part) for batch in batches]) for part in parts]


@pytest.mark.parametrize("family", FAMILIES.built_ins)
def test_the_unit_of_error_is_the_labels_mean_square(family):
    one = data(families=[family], scale=1 if FAMILIES[family].has_sign_labels else 2)
    found = one.sample(4000, Stream(0, "t")).y.square().mean()
    assert found == pytest.approx(one.mean_square(family), rel=0.06)


@pytest.mark.parametrize(
    ("family", "features", "nonzero"),
    [("linear", lambda x: x, 5), ("sparse", lambda x: x, 3), ("quadratic", torch.square, 5)],
)
def test_one_function_labels_a_context_and_its_query(family, features, nonzero):
    prompts = data(families=[family]).sample(20, Stream(0, "t"))
    w = weights_of(prompts, features)
    assert ((w.abs() > 1e-4).sum(1) == nonzero).all()
    expected = (features(prompts.queries) @ w[..., None])[..., 0]
    torch.testing.assert_close(prompts.targets, expected, atol=1e-3, rtol=0)


def test_a_tree_and_a_network_follow_their_definitions():
    x, one = Stream(0, "x").normal(1, 30, 3), data(families=["tree", "relu"], dim=3, depth=2)
    parameters = one.family("tree").draw(1, 3, Stream(0, "f"))
    (root, *children), leaves = parameters[0, :9].view(3, 3).argmax(1), parameters[0, 9:].view(2, 2)
    sides = [int(point[root] > 0) for point in x[0]]
    expected = [leaves[s, int(p[children[s]] > 0)] for s, p in zip(sides, x[0], strict=True)]
    assert one.family("tree").value(parameters, x)[0].tolist() == expected

    parameters = one.family("relu").draw(1, 3, Stream(0, "f"))
    expected = sum(unit[3] * (x[0] @ unit[:3]).relu() for unit in parameters.view(100, 4))
    torch.testing.assert_close(one.family("relu").value(parameters, x)[0], expected * 0.02**0.5)


def test_noise_is_on_the_shown_labels_alone_and_renormalising_restores_their_size():
    prompts = data(noise=2).sample(4000, Stream(0, "t"))
    assert (prompts.y - prompts.clean_y).std() == pytest.approx(2, rel=0.02)
    assert prompts.targets.square().mean() == pytest.approx(5, rel=0.1)
    shrunk = data(noise=2, renormalise=True).sample(4000, Stream(0, "t"))
    assert shrunk.y.square().mean() == pytest.approx(5, rel=0.05)


def test_a_pool_is_finite_the_same_for_all_seeds_and_the_start_of_a_larger_one():
    pool = data(pool=4).pool_of("linear")
    assert torch.equal(pool, data(pool=9).pool_of("linear")[:4])
    for seed in (0, 1):
        gaps, nearest = torch.cdist(weights_of(data(pool=4).batch(64, seed, 1)), pool).min(1)
        assert gaps.max() < 0.01
        assert set(nearest.tolist()) == {0, 1, 2, 3}


def test_a_fixed_set_of_examples_comes_round_again():
    rows = torch.cat([data(examples=5).batch(16, 0, step).y for step in (1, 2, 3)])
    assert len(rows.unique(dim=0)) == 5


def test_a_curriculum_rises_after_each_interval_and_keeps_sparse_weights_in_view():
    ramps = {"dim_ramp": {"start": 3, "every": 2}, "points_ramp": {"start": 7, "by": 3, "every": 2}}
    batches = [data(families=["sparse"], **ramps).batch(8, 0, step) for step in (1, 2, 3, 5, 99)]
    assert [int(batch.x.any(1).all(0).sum()) for batch in batches] == [3, 3, 4, 5, 5]
    assert [batch.x.shape[1] + 1 for batch in batches] == [7, 7, 10, 11, 11]
    assert (weights_of(batches[0], lambda x: x[..., :3]).abs() > 1e-4).all()


def test_shifts_of_the_query():
    x, _, queries, _ = shifted("orthant")
    assert (x.sign() == x[:, :1].sign()).all()
    assert (queries.sign() == x[:, :1].sign()).all(-1).double().mean() < 0.1
    x, _, queries, _ = shifted("opposite")
    assert (queries.sign() == -x[:, :1].sign()).all()
    x, _, queries, _ = shifted("orthogonal")
    assert (queries @ x.mT).abs().max() < 1e-3
    assert queries.square().mean() == pytest.approx(1, rel=0.05)
    x, y, queries, targets = shifted("repeated")
    same = (queries[:, :, None] == x[:, None]).all(-1)
    torch.testing.assert_close((same * y[:, None]).sum(-1), targets)


@pytest.mark.parametrize(
    ("name", "spectrum"), [("subspace", [1, 1, 0, 0]), ("skewed", [1, 1 / 4, 1 / 9, 1 / 16])]
)
def test_shifts_of_the_covariance(name, spectrum):
    x, spectrum = shifted(name, 4000, 1, dim=4)[0][0], torch.tensor(spectrum)
    found = torch.linalg.eigvalsh(x.T @ x / len(x)).flip(0)
    torch.testing.assert_close(found, 4 * spectrum / spectrum.sum(), rtol=0.1, atol=1e-4)


def test_shifts_of_scale_keep_the_same_functions():
    x, y, *_ = shifted("none")
    for name, of_x, of_y in (("scale_x=2", 2, 2), ("scale_w=1/2", 1, 0.5)):
        torch.testing.assert_close(shifted(name)[:2], [of_x * x, of_y * y])


def test_new_tasks_lie_outside_the_pool():
    x, y, *_ = shifted("new_tasks", 10, 25, pool=4)
    w = torch.linalg.lstsq(x, y[..., None]).solution[..., 0]
    assert torch.cdist(w, data(pool=4).pool_of("linear")).min() > 0.1


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"families": ["sparse"], "dim": 2}, "sparsity is 3"),
        ({"families": ["lineer"]}, "linear"),
        ({"dim_ramp": {"start": 9, "every": 1}}, "dim_ramp starts at 9"),
        ({"pool": 10**9}, "this pool would hold"),
    ],
)
def test_bad_settings_are_named(keys, cause):
    with pytest.raises(InputError, match=cause):
        data(**keys)
