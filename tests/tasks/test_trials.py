import numpy as np
import pytest
import torch
from scipy.optimize import linprog

from icl_lab.core.suites import SuiteSpec
from icl_lab.tasks.functions.prompts import PromptSampler
from icl_lab.tasks.functions.task import FunctionTask

DATA = FunctionTask()


def joined(batches, part):
    return torch.cat([getattr(prompts, part) for prompts in batches])


def is_linear(x, y):
    """Whether a plane through the origin separates the labels, by linear programming."""
    signed = (x * (2 * y[:, None] - 1)).numpy()
    return linprog(np.zeros(3), -signed, -np.ones(len(x)), bounds=(None, None)).success


def test_a_smaller_test_is_the_start_of_a_larger_one_whatever_the_training_regime():
    small = joined(
        PromptSampler(SuiteSpec("t", 30, 5), FunctionTask(regime="noisy")).of_family("CC"), "y"
    )
    large = joined(PromptSampler(SuiteSpec("t", 60, 9), DATA).of_family("CC"), "y")
    assert (len(small), len(large)) == (30, 60)
    assert small.equal(large[:30])
    assert not small.equal(
        joined(PromptSampler(SuiteSpec("another", 30, 5), DATA).of_family("CC"), "y")
    )


def test_context_and_queries_share_one_function():
    prompts = next(PromptSampler(SuiteSpec("t", 5, 50), DATA).of_family("LC"))
    x, y = torch.cat([prompts.x, prompts.queries], 1), torch.cat([prompts.y, prompts.targets], 1)
    assert all(map(is_linear, x, y))


def test_flips_touch_the_context_alone():
    clean, noisy = (
        list(PromptSampler(SuiteSpec("t", 100, 5), DATA).of_family("LC", flip)) for flip in (0, 0.2)
    )
    assert joined(clean, "targets").equal(joined(noisy, "targets"))
    flipped = joined(clean, "y") != joined(noisy, "y")
    assert flipped.float().mean() == pytest.approx(0.2, abs=0.015)


@pytest.mark.parametrize("replaced", [1, 10, 99])
def test_an_ambiguous_context_fits_lc_but_for_the_replaced_points(replaced):
    trial = PromptSampler(SuiteSpec("t", 5, 500), DATA)
    (base, _), (changed, _) = (next(trial.ambiguous(("LC", "CC"), k)) for k in (0, replaced))
    for row, is_new in enumerate((base.x != changed.x).any(-1)):
        assert is_new.sum() == replaced
        as_lc = torch.where(is_new, 1 - changed.y[row], changed.y[row])
        x = torch.cat([base.x[row], changed.x[row], base.queries[row]])
        assert is_linear(x, torch.cat([base.y[row], as_lc, base.targets[row]]))


def test_a_mixed_context_takes_half_its_labels_from_each_function():
    trial = PromptSampler(SuiteSpec("t", 200, 5), DATA)
    lc, mixed, cc = (
        joined([prompts for prompts, _ in trial.mixed(("LC", "CC"), share)], "y")
        for share in (1, 0.5, 0)
    )
    assert ((mixed == lc) | (mixed == cc)).all()
    assert (mixed == lc)[lc != cc].float().mean() == pytest.approx(0.5, abs=0.02)
