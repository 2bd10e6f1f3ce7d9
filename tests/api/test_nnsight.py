"""The real nnsight, against the lab's own hooks."""

import runpy
from pathlib import Path

import pytest
import torch

import icl_lab

pytestmark = pytest.mark.slow


def test_the_example_reads_replaces_and_differentiates_as_the_labs_hooks_do():
    found = runpy.run_path(str(Path(__file__).parents[2] / "examples/with_nnsight.py"))
    predictor, prompt = icl_lab.load(found["NAME"]), found["prompt"]
    zeroed = predictor.with_hooks({"layers.0.mlp": torch.zeros_like})
    expected = {
        "keys": predictor.activations("layers.1.k", *prompt),
        "pattern": predictor.activations("layers.1.pattern", *prompt),
        "answers": predictor.predict(*prompt).predictions.float(),
        "without_mlp": zeroed.predict(*prompt).predictions.float(),
    }
    module, seen = predictor.module, []
    with module.layers[1].mixer.heads.hooked(seen.append):
        (expected["gradient"],) = torch.autograd.grad(module(*prompt).sum(), seen)
    for name, value in expected.items():
        torch.testing.assert_close(found[name], value, atol=1e-3, rtol=1e-3, msg=name)


@pytest.mark.parametrize("name", ["blended/vanilla", "markov/two-states", "arithmetic/train3"])
def test_it_patches_the_last_blocks_values_in_each_kind_of_model(name):
    """Unwatched, the last block of a `set` model would drop the context's tokens."""
    from nnsight import NNsight

    predictor, prompts = icl_lab.load(f"trained:{name}"), icl_lab.sample(f"trained:{name}", 3)
    prompt = prompts.x, prompts.y, prompts.queries
    inputs = (prompts.tokens,) if "markov" in name else prompt
    module, last = predictor.module, len(predictor.module.layers) - 1
    clean = module(*inputs)
    with module.layers[last].v.hooked(lambda v: v.roll(1, 0)):
        expected = module(*inputs)

    model = NNsight(module)
    with model.trace(*inputs):
        model.layers[last].v.output = model.layers[last].v.output.roll(1, 0)
        residual = model.layers[last].residual.output.save()
        patched = model.output.save()
    # A model of arithmetic makes a pass for each digit, and nnsight has changed the first.
    first = (slice(None), slice(None), 0) if "arithmetic" in name else ...
    torch.testing.assert_close(patched[first], expected[first], atol=1e-3, rtol=1e-3)
    assert not torch.allclose(patched[first], clean[first], atol=1e-2)
    assert residual.shape == predictor.activations("embedding", *prompt).shape
