"""The sites q, k, v and mlp hold what a block really computes with."""

import pytest
import torch

from icl_lab.models.predictor import ModelPredictor
from icl_lab.runs.config import RunConfig

POINTS, SUMS = {"kind": "regression", "points": 6}, {"kind": "arithmetic", "digits": 1, "shots": 2}
MODELS = {
    "softmax": (POINTS, {"layout": "interleaved"}),
    "rotary": ({"kind": "markov", "length": 6}, {}),
    "set": (POINTS, {"kind": "set"}),
    "arithmetic": (SUMS, {"kind": "decoder"}),
    **{
        mixer: (POINTS, {"mixer": mixer, "position_encoding": "rotary"})
        for mixer in ("linear", "mamba2", "delta", "gated_delta")
    },
}


@pytest.fixture
def case(lively):
    def make(data, keys):
        config = RunConfig.parse({"data": data, "model": {"width": 8, "heads": 2} | keys})
        return ModelPredictor(lively(config)), config.batch_at(1).rows(slice(3)).first_query()

    return make


def by_head(model, prompts, *roles):
    """Layer 1's activations, as [batch, heads, tokens, ...]."""
    found = model.activations([f"layers.1.{role}" for role in roles], prompts)
    return [found[f"layers.1.{role}"].transpose(1, 1 if role == "pattern" else 2) for role in roles]


@pytest.mark.parametrize("name", ["softmax", "rotary"])
def test_softmax_attention_is_rebuilt_from_q_k_and_v(case, name):
    model, prompts = case(*MODELS[name])
    q, k, v, heads = by_head(model, prompts, "q", "k", "v", "heads")  # on the fused path
    scores = q @ k.mT / 2
    pattern = scores.masked_fill(torch.ones_like(scores).triu(1) > 0, -torch.inf).softmax(-1)
    torch.testing.assert_close(pattern, *by_head(model, prompts, "pattern"))
    torch.testing.assert_close(pattern @ v, heads)


def test_linear_attention_is_rebuilt_from_q_k_and_v(case):
    q, k, v, pattern, heads = by_head(*case(*MODELS["linear"]), "q", "k", "v", "pattern", "heads")
    torch.testing.assert_close((q @ k.mT).tril(), pattern)
    torch.testing.assert_close(torch.nn.functional.rms_norm(pattern @ v, [4], eps=1e-6), heads)

    q, k, v, heads = by_head(*case(*MODELS["set"]), "q", "k", "v", "heads")
    torch.testing.assert_close(q @ k.mT @ v / k.shape[2], heads)


def test_cross_attention_is_rebuilt_from_its_own_q_k_and_v(case):
    model, prompts = case(SUMS, {})
    roles = "cross_q", "cross_k", "cross_v", "cross.heads"
    found = model.activations([f"decoder.1.{role}" for role in roles], prompts)
    q, k, v, heads = (part[:, :, 1] for part in found.values())  # head 1 has no lean
    torch.testing.assert_close((q @ k.mT / 2).softmax(-1) @ v, heads)


@pytest.mark.parametrize("name", MODELS)
def test_patching_one_heads_q_k_and_v_changes_that_head_alone(case, name):
    model, prompts = case(*MODELS[name])
    site = list(model.network.site_map.heads)[1]
    (clean,) = model.activations([site], prompts).values()

    def from_next_prompt(part):
        assert part.shape[::2] == (3, 2)
        return torch.stack([part[:, :, 0], part[:, :, 1].roll(1, 0)], 2)

    def patched(roles):
        hooks = {f"layers.1.{role}": from_next_prompt for role in roles}
        return model.with_hooks(hooks).activations([site], prompts)[site]

    for role in "qkv":
        torch.testing.assert_close(patched(role)[:, :, 0], clean[:, :, 0])
        assert not torch.allclose(patched(role)[:, :, 1], clean[:, :, 1], atol=1e-3)
    if name not in ("mamba2", "delta", "gated_delta"):  # whose gates read the prompt too
        torch.testing.assert_close(patched("qkv"), from_next_prompt(clean))


@pytest.mark.parametrize("name", ["softmax", "set", "arithmetic"])
def test_the_residual_stream_is_the_sum_of_heads_and_mlps(case, name):
    model, prompts = case(*MODELS[name])
    network = model.network
    found = model.activations(network.site_names, prompts)
    total = found["embedding"]
    for layer, site in enumerate(network.site_map.heads):
        total = total + network.layers[layer].mixer.mix(found[site].flatten(2))
        total = total + found[f"layers.{layer}.mlp"]
        torch.testing.assert_close(total, found[f"layers.{layer}.residual"])

    zeroed = model.with_hooks({"layers.0.mlp": torch.zeros_like}).run_once(prompts)
    torch.nn.init.zeros_(network.layers[0].down.weight)
    torch.testing.assert_close(zeroed, model.run_once(prompts))


def test_a_block_has_no_site_for_what_it_lacks(case):
    model, _ = case(POINTS, {"mixer": "gru", "mlp": "none", "layers": 1})
    assert model.network.site_names == ["embedding", "layers.0.heads", "layers.0.residual"]
