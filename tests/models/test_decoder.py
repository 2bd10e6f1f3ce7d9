import copy
import math

import pytest
import torch
from torch.nn import functional as F

from icl_lab.analyses.ablation import Ablator
from icl_lab.core.streams import Stream
from icl_lab.errors import InputError
from icl_lab.models.mixers import softmax
from icl_lab.models.predictor import ModelPredictor
from icl_lab.models.sites import hooked

MODELS = [
    {"model.kind": "tuned"},
    {"model.kind": "tuned", "model.layout": "interleaved"},
    {"model.kind": "gpt2"},
    {"model.kind": "gpt2", "model.layout": "paired"},
]


@pytest.fixture(params=MODELS, ids=lambda keys: "-".join(keys.values()))
def network(request, tiny, lively):
    return lively(tiny(request.param)).requires_grad_(False)


def prompt(points=11, queries=5):
    stream = Stream(0, "test")
    y = (stream.uniform(3, points) < 0.5).float()
    return stream.normal(3, points, 3), y, stream.normal(3, queries, 3)


def at_every_point(network, x, y, queries):
    """The outputs that training takes: for each point of the context, and then the queries."""
    return network.out(network.answering_states(x, y, queries))[..., 0]


def test_gpt2_matches_hugging_faces(tiny, lively):
    from transformers import GPT2Config, GPT2Model

    ours = lively(tiny({"model.kind": "gpt2", "model.heads": 4}))
    shape = {"n_positions": 24, "n_embd": 16, "n_layer": 2, "n_head": 4}
    theirs = GPT2Model(GPT2Config(**shape, vocab_size=1, bos_token_id=0, eos_token_id=0)).eval()
    weights = {"wte.weight": theirs.wte.weight, "wpe.weight": ours.positions.weight}
    weights |= {f"ln_f.{key}": value for key, value in ours.norm.state_dict().items()}
    names = {"attention_norm": "ln_1", "qkv": "attn.c_attn", "mix": "attn.c_proj"}
    names |= {"mlp_norm": "ln_2", "up": "mlp.c_fc", "down": "mlp.c_proj"}
    for path, value in ours.layers.state_dict().items():
        layer, *_, part, key = path.split(".")
        weights[f"h.{layer}.{names[part]}.{key}"] = value.t()  # Conv1D stores [in, out]
    theirs.load_state_dict(weights)

    x, y, query = prompt(queries=1)
    tokens = []
    for i in range(11):
        tokens += [ours.codec.x_in(x[:, i]), ours.codec.y_in(y[:, i, None])]
    tokens = torch.stack([*tokens, ours.codec.x_in(query[:, 0])], 1)
    expected = ours.out(theirs(inputs_embeds=tokens).last_hidden_state)[:, ::2, 0]
    assert expected.std() > 0.01
    torch.testing.assert_close(at_every_point(ours, x, y, query), expected, atol=1e-5, rtol=0)


@pytest.mark.parametrize("points", [0, 1, 11])
def test_encoding_a_context_once_equals_one_pass_for_each_query(network, points):
    x, y, queries = prompt(points)
    apart = torch.stack([network(x, y, queries[:, i, None])[:, -1] for i in range(5)], 1)
    torch.testing.assert_close(network(x, y, queries), apart, atol=1e-5, rtol=0)


def test_a_point_in_training_is_answered_as_it_would_be_as_a_query(network):
    x, y, queries = prompt()
    as_queries = [network(x[:, :i], y[:, :i], x[:, i, None])[:, -1] for i in range(11)]
    torch.testing.assert_close(
        at_every_point(network, x, y, queries)[:, :11], torch.stack(as_queries, 1)
    )


def test_a_label_changes_the_next_prediction_and_none_before(network):
    x, y, queries = prompt()
    before = at_every_point(network, x, y, queries)
    for point in range(11):
        changed = y.clone()
        changed[:, point] = 1 - y[:, point]
        after = at_every_point(network, x, changed, queries)
        assert after[:, : point + 1].equal(before[:, : point + 1])
        assert not after[:, point + 1].equal(before[:, point + 1])


def test_the_loss_takes_each_points_own_clean_label(tiny, lively):
    config = tiny({"data.regime": "noisy"})
    network, prompts = lively(config), config.batch_at(1)
    chances = at_every_point(network, *prompts.inputs)[0].sigmoid().tolist()
    truth = [*prompts.clean_y[0].tolist(), prompts.targets[0].item()]
    assert not prompts.y[0].equal(prompts.clean_y[0])
    expected = -sum(math.log(p if t else 1 - p) for p, t in zip(chances, truth, strict=True)) / 12
    assert network.losses(prompts)[0].item() == pytest.approx(expected, rel=1e-5)


@pytest.mark.parametrize(("layer", "head"), [(0, 1), (1, 0)])
def test_ablating_a_head_equals_zeroing_its_slice_of_the_output_projection(network, layer, head):
    cut = copy.deepcopy(network)
    cut.layers[layer].mixer.mix.weight[:, 8 * head : 8 * (head + 1)] = 0
    whole = ModelPredictor(network)
    ablated = Ablator(whole, "zero").without([(layer, head)]).predict(*prompt()).logits
    torch.testing.assert_close(ablated, ModelPredictor(cut).predict(*prompt()).logits)
    assert not torch.allclose(ablated, whole.predict(*prompt()).logits, atol=1e-3)


def test_sites_are_read_by_name(tiny):
    network, seen = tiny().new_network(), {}
    hooks = {name: lambda h, name=name: seen.update({name: h.shape}) for name in network.site_names}
    with hooked(network, hooks):
        network(*prompt())
    assert seen["layers.1.heads"] == (3, 16, 2, 8)
    assert seen["layers.1.residual"] == seen["embedding"] == (3, 16, 16)


def test_reading_the_attention_pattern_changes_no_answer(network):
    seen = []
    with hooked(network, {"layers.0.pattern": seen.append, "layers.1.pattern": seen.append}):
        found = network(*prompt())
    torch.testing.assert_close(found, network(*prompt()), atol=1e-5, rtol=0)
    assert seen[0].triu(1).eq(0).all()


def test_a_hook_ends_with_its_block_even_after_an_error(network):
    before, zeroing = network(*prompt()), {"layers.0.heads": torch.zeros_like}
    with pytest.raises(ZeroDivisionError), hooked(network, zeroing):
        _ = 1 / 0
    with (
        pytest.raises(InputError, match=r"did you mean 'layers\.1\.heads'"),
        hooked(network, zeroing | {"layers.1.head": print}),
    ):
        pass
    assert network(*prompt()).equal(before)


def test_a_predictor_answers_the_same_in_small_passes_and_keeps_no_graph(tiny, lively, monkeypatch):
    network = lively(tiny())
    monkeypatch.setattr(network, "tokens_in_pass", lambda: 2)
    logits = ModelPredictor(network).predict(*prompt()).logits
    assert not logits.requires_grad
    torch.testing.assert_close(logits, network(*prompt()).detach())


def test_only_a_model_with_positions_refuses_a_longer_context(tiny):
    assert tiny().new_network()(*prompt(30)).shape == (3, 5)
    with pytest.raises(InputError, match="12 points is too long"):
        tiny({"model.kind": "gpt2"}).new_network()(*prompt(12))


def test_bf16_attention_agrees_with_fp32(network):
    expected = network(*prompt(queries=1))
    with torch.autocast("cpu", torch.bfloat16):
        found = network(*prompt(queries=1))
    assert found.dtype == torch.bfloat16
    torch.testing.assert_close(found.float(), expected, atol=0.1, rtol=0)


@pytest.mark.parametrize("stride", [1, 2])
def test_attention_in_bands_is_torchs_causal_attention(stride, monkeypatch):
    monkeypatch.setattr(softmax, "BAND", 8)
    q, k, v = Stream(0, "test").normal(3, 2, 2, 21, 4).bfloat16()
    expected = F.scaled_dot_product_attention(q.float(), k.float(), v.float(), is_causal=True)
    found = softmax.causal(q[:, :, ::stride], k, v, stride)
    torch.testing.assert_close(found.float(), expected[:, :, ::stride], atol=0.03, rtol=0)


def test_the_tokens_that_the_last_block_skips_change_no_gradient(tiny, lively):
    config, seen = tiny({"model.kind": "gpt2"}), []
    network, prompts = lively(config), config.batch_at(1)
    found = torch.autograd.grad(network.losses(prompts).sum(), network.parameters())
    with hooked(network, {"layers.1.residual": seen.append}):
        expected = torch.autograd.grad(network.losses(prompts).sum(), network.parameters())
    assert seen[0].shape[1] == 23
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)
