import pytest
import torch

from icl_lab.core.streams import Stream
from icl_lab.points.family import Family
from icl_lab.tasks.functions.families import FAMILIES
from icl_lab.tasks.functions.task import FunctionTask


class Constant(Family):
    def __init__(self, sign):
        self.sign = sign

    def parameter_count(self, dim):
        return 0

    def margin(self, parameters, x):
        return torch.full((*parameters.shape[:2], x.shape[1]), self.sign)


@pytest.fixture
def share_of_lc(monkeypatch):
    """Each prompt's share of LC points, with families whose labels tell where they came from."""
    monkeypatch.setattr(FAMILIES["LC"], "margin", Constant(1.0).margin)
    monkeypatch.setattr(FAMILIES["CC"], "margin", Constant(-1.0).margin)
    return lambda **keys: FunctionTask(points=101, **keys).sample(4000, Stream(0, "t")).y.mean(1)


@pytest.mark.parametrize(("weights", "mean"), [((), 0.5), ((3, 1), 0.75)])
def test_vanilla_prompts_have_one_family_at_its_weight(share_of_lc, weights, mean):
    shares = share_of_lc(weights=weights)
    assert set(shares.tolist()) == {0, 1}
    assert shares.mean() == pytest.approx(mean, abs=0.025)


@pytest.mark.parametrize("concentration", [None, 1e-6, 0.5, 5])
@pytest.mark.parametrize(("weights", "mean"), [((), 0.5), ((3, 1), 0.75)])
def test_blended_shares_are_beta_binomial(share_of_lc, weights, mean, concentration):
    shares = share_of_lc(regime="blended", weights=weights, blend_concentration=concentration)
    correlation = 0 if concentration is None else 1 / (2 * concentration + 1)
    assert shares.mean() == pytest.approx(mean, abs=0.025)
    assert shares.var() == pytest.approx(mean * (1 - mean) * (1 + 99 * correlation) / 100, rel=0.08)


def test_noise_flips_shown_labels_in_its_share_of_prompts_and_never_the_truth():
    clean = FunctionTask().sample(2000, Stream(0, "t"))
    noisy = FunctionTask(regime="noisy", noisy_share=0.25).sample(2000, Stream(0, "t"))
    assert noisy.clean_y.equal(clean.y)
    assert noisy.targets.equal(clean.targets)
    flipped = (noisy.y != clean.y).float().mean(1)
    assert (flipped > 0).float().mean() == pytest.approx(0.25, abs=0.03)
    assert flipped[flipped > 0].mean() == pytest.approx(0.3, abs=0.01)


def test_a_prompt_of_one_point_has_an_empty_context():
    prompts = FunctionTask(points=1, dim=5, regime="blended").sample(2, Stream(0, "t"))
    assert (prompts.x.shape, prompts.queries.shape) == ((2, 0, 5), (2, 1, 5))


def test_a_stream_depends_on_its_seed_name_and_step_alone():
    first = Stream(1, "train", 2).normal(4)
    torch.manual_seed(5)
    assert Stream(1, "train", 2).normal(4).equal(first)
    for other in [(1 + 2**32, "train", 2), (1, "validation", 2), (1, "train", 3), (2, "train", 1)]:
        assert not Stream(*other).normal(4).equal(first)
