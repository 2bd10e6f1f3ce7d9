"""Training's shortcuts on a CPU, against autograd through the plain code."""

import pytest
import torch

from icl_lab.models import fast_paths
from icl_lab.models.mixers.averaging import AveragingAttention

ATTENTION, MLP = "AddCausalAttentionBackward", "AddGatedMLPBackward"


def operations(tensor):
    seen, waiting = set(), [tensor.grad_fn]
    while waiting:
        if (node := waiting.pop()) and node not in seen:
            seen.add(node)
            waiting += [source for source, _ in node.next_functions]
    return {node.name() for node in seen}


def assert_same_gradients(network, prompts):
    """Return the operations of the fast path."""
    plain = network.losses(prompts)
    with fast_paths.switched_on():
        fast = network.losses(prompts)
    torch.testing.assert_close(fast, plain)
    found, expected = (
        torch.autograd.grad(losses.sum(), list(network.parameters())) for losses in (fast, plain)
    )
    for ours, theirs in zip(found, expected, strict=True):
        assert ours.dist(theirs) <= 1e-4 * theirs.norm() + 1e-6
    assert not operations(plain) & {ATTENTION, MLP}
    return operations(fast)


@pytest.mark.parametrize(
    ("changes", "taken"),
    [
        ({}, {ATTENTION}),
        ({"data.points": 65, "model.heads": 1}, {ATTENTION}),
        ({"data.points": 140, "model.heads": 4, "model.mlp": "gated"}, {ATTENTION, MLP}),
        ({"model.layout": "interleaved", "model.mlp": "gated"}, {ATTENTION, MLP}),
        ({"model.loops": 2, "model.mlp": "none"}, {ATTENTION}),
        ({"model.position_encoding": "rotary", "model.mlp": "gated"}, {MLP}),
        ({"model.position_encoding": "relative"}, set()),
        ({"model.conv": 2}, set()),
        ({"model.kind": "gpt2", "model.mlp": "gated"}, set()),
    ],
)
def test_a_causal_model_gets_the_plain_gradients(tiny, lively, changes, taken):
    config = tiny({"data.points": 80, "train.batch_size": 3} | changes)
    assert assert_same_gradients(lively(config), config.batch_at(1)) & {ATTENTION, MLP} == taken


@pytest.mark.parametrize("share", [None, 0.3])
def test_a_set_model_gets_the_plain_gradients(tiny, lively, monkeypatch, share):
    config = tiny({"data.points": 60, "model.kind": "set", "model.query_share": share})
    reordered, calls = AveragingAttention._as_one_matrix, []
    monkeypatch.setattr(
        AveragingAttention, "_as_one_matrix", lambda *given: calls.append(1) or reordered(*given)
    )
    assert MLP in assert_same_gradients(lively(config), config.batch_at(1))
    assert len(calls) == 2
