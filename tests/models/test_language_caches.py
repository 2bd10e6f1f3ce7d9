"""Tiny language models of each kind of cache, with random weights, against plain passes."""

import pytest
import torch
import transformers

import icl_lab
from icl_lab.models import language
from icl_lab.models.hub import is_whole_text

SHAPE = {"vocab_size": 384, "hidden_size": 16, "num_hidden_layers": 2, "initializer_range": 0.5}
ATTENTION = {"num_attention_heads": 2, "num_key_value_heads": 2, "intermediate_size": 16}
KINDS = {
    "llama": ATTENTION,
    "mistral": ATTENTION | {"sliding_window": 8},
    "mamba": {"state_size": 2},
    "lfm2": ATTENTION | {"layer_types": ["conv", "full_attention"]},
}


@pytest.fixture
def language_model(monkeypatch):
    def make(kind):
        torch.manual_seed(0)
        config = transformers.AutoConfig.for_model(kind, **SHAPE, **KINDS[kind])
        model = transformers.AutoModelForCausalLM.from_config(config).eval().requires_grad_(False)
        tokenizer = transformers.ByT5Tokenizer()
        tokenizer._add_eos_if_not_present = lambda tokens: tokens
        keyword = language._cache_keyword(model)
        monkeypatch.setattr(language, "_model", lambda *_: (model, keyword))
        monkeypatch.setattr(language, "_tokenizer_and_limit", lambda *_: (tokenizer, 1000))
        return model, tokenizer, keyword

    return make


@pytest.mark.parametrize("kind", KINDS)
def test_the_odds_are_those_of_a_plain_pass(language_model, kind):
    model, tokenizer, keyword = language_model(kind)
    zero, one = tokenizer("01")["input_ids"]
    expected = []
    for query in ("0.50", "-12.25", "3.00"):
        tokens = tokenizer(f"1.50 -> 1\n-2.00 -> 0\n{query} -> ", return_tensors="pt")["input_ids"]
        logits = model(tokens, use_cache=False).logits[0, -1]
        expected.append(float(logits[one] - logits[zero]))
    answers = icl_lab.load("hf:tiny").predict([[1.5], [-2]], [1, 0], [[0.5], [-12.25], [3]])
    assert answers.logits.tolist() == pytest.approx(expected, abs=1e-3)
    assert (keyword is not None) == (kind in ("llama", "mistral"))


@pytest.mark.parametrize(("written", "answer"), [(b" 7\n", 7), (b" 7\xff\n", None)])
def test_a_byte_that_is_no_text_makes_no_answer(language_model, monkeypatch, written, answer):
    language_model("mamba")
    tokens = iter(byte + 3 for byte in written)
    monkeypatch.setattr(language, "_next_logits", lambda *_: torch.eye(384)[next(tokens)])
    (found,) = icl_lab.load("hf:tiny").predict([[1, 2]], [3], [[3, 4]]).predictions
    assert found.isnan() if answer is None else found == answer


def test_a_token_beyond_the_vocabulary_is_no_text():
    assert not is_whole_text(transformers.ByT5Tokenizer(), [58, 384])


def test_a_fine_tuned_byt5_that_writes_a_stray_byte_gives_no_answer(tiny_sums, byt5):
    text = tiny_sums(byt5).new_network().text
    seven, stray, end = ord("7") + 3, 0xFF + 3, text.tokenizer.eos_token_id
    assert text.decode(torch.tensor([[seven, end, 0], [seven, stray, end]])) == ["7", None]
