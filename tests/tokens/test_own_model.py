import math

import pytest
import torch
from torch import nn

import icl_lab
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig


def language_model(read=lambda tokens: tokens):
    """Register a model that predicts from one token alone: the one that `read` puts there."""

    @icl_lab.model
    class bigram(nn.Module):
        def __init__(self, vocabulary):
            super().__init__()
            self.table, self.residual = nn.Embedding(vocabulary, vocabulary), icl_lab.Site()

        def forward(self, tokens):
            return self.residual(self.table(read(tokens)))


def test_a_users_language_model_learns_the_one_chain_that_it_trains_on(tmp_path):
    language_model()
    run = {
        "data": {"kind": "markov", "states": 3, "pool": 1, "length": 30},
        "model": {"kind": "bigram"},
        "train": {"steps": 80, "lr": 0.2, "warmup_steps": 0, "validations": 1},
    }
    model = icl_lab.train(run, tmp_path, threads=1, quiet=True)
    chain = icl_lab.sample(run, 1).parameters.view(3, 3).double()
    learned = model.predict_tokens([0, 1, 2]).probabilities
    torch.testing.assert_close(learned, chain, atol=0.04, rtol=0)
    assert model.sites == ["model.residual"]


def test_its_loss_leaves_out_the_tokens_that_are_not_scored():
    language_model()
    config = RunConfig.parse({"data": {"kind": "recall"}, "model": {"kind": "bigram"}})
    network = config.new_network()
    table = network.model.table.weight.data.zero_()
    table[:, :64] = -50  # every target is a value, and those are the upper 64 tokens
    assert network.losses(config.batch_at(1)).tolist() == pytest.approx([math.log(64)] * 32)


def test_one_that_sees_the_next_token_at_a_single_place_is_refused():
    language_model(lambda tokens: tokens.where(torch.arange(20) != 18, tokens.roll(-1, 1)))
    run = {"data": {"kind": "markov", "length": 20}, "model": {"kind": "bigram"}}
    with pytest.raises(InputError, match="a later token: token 19"):
        RunConfig.parse(run).check_model()


def test_arithmetic_refuses_a_users_model():
    language_model()
    with pytest.raises(InputError, match="several tokens"):
        RunConfig.parse({"data": {"kind": "arithmetic"}, "model": {"kind": "bigram"}})
