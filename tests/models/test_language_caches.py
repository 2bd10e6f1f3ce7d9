"""Tiny language models of each kind of cache, with random weights, against plain passes."""

import json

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


def chance_of(model, tokenizer, prompt, text):
    tokens = tokenizer(prompt + text, return_tensors="pt")["input_ids"]
    chances = model(tokens, use_cache=False).logits[0, :-1].double().softmax(-1)
    return chances.gather(1, tokens[0, 1:, None])[-len(text) :].prod()


@pytest.mark.parametrize("kind", ["llama", "mistral", "mamba"])
def test_each_of_12_tokens_has_the_chance_of_its_own_text(language_model, kind, tmp_path):
    model, tokenizer, _ = language_model(kind)
    zero, one = tokenizer("01")["input_ids"]
    # So that 10 and 11 take a share of 1 that would show.
    model.lm_head.bias = torch.nn.Parameter(8.0 * torch.eye(384)[[zero, one]].sum(0))
    (tmp_path / "run.yaml").write_text("data: {kind: markov, states: 12}")
    tokens = [3, 11, 0, 10, 1, 7, 7, 2, 11, 5]  # two rows each, so more than one pass
    answers = icl_lab.load("hf:tiny", kind=tmp_path / "run.yaml").predict_tokens(tokens)
    for place in (0, 4, 9):
        prompt = "".join(f"{token} " for token in tokens[: place + 1])
        with torch.no_grad():
            chances = torch.stack([chance_of(model, tokenizer, prompt, str(n)) for n in range(12)])
        chances[1] -= chances[10] + chances[11]
        expected = (chances / chances.sum()).log()
        assert answers.logits[place].tolist() == pytest.approx(expected.tolist(), abs=1e-3)


def test_named_classes_in_a_users_wording(language_model, tmp_path):
    model, tokenizer, _ = language_model("llama")
    template = {"intro": "Sort.\n", "example": "({x}) is {y}. ", "labels": ["low", "high"]}
    (tmp_path / "t.yaml").write_text(json.dumps(template))
    answers = icl_lab.load(f"hf:tiny@{tmp_path}/t.yaml").predict([[1]], [1], [[-2]])
    prompt = "Sort.\n(1.00) is high. (-2.00) is "
    low, high = (chance_of(model, tokenizer, prompt, label) for label in template["labels"])
    assert float(answers.logits) == pytest.approx(float((high / low).log()), abs=1e-3)


@pytest.mark.parametrize(
    ("written", "answer"), [(b" -1.25; ", -1.25), (b" 3\n", 3), (b" 1.2.", None), (b" 1;x", None)]
)
def test_a_real_number_is_written_up_to_the_templates_ending(
    language_model, monkeypatch, tmp_path, written, answer
):
    language_model("mamba")
    tokens = iter(byte + 3 for byte in written)
    monkeypatch.setattr(language, "_next_logits", lambda *_: torch.eye(384)[next(tokens)])
    (tmp_path / "t.yaml").write_text('example: "{x}: {y}; "')
    (found,) = icl_lab.load(f"hf:tiny@{tmp_path}/t.yaml").predict([[1]], [0.5], [[3]]).predictions
    assert found.isnan() if answer is None else found == answer


def test_a_token_beyond_the_vocabulary_is_no_text():
    assert not is_whole_text(transformers.ByT5Tokenizer(), [58, 384])


def test_a_fine_tuned_byt5_that_writes_a_stray_byte_gives_no_answer(tiny_sums, byt5):
    text = tiny_sums(byt5).new_network().text
    seven, stray, end = ord("7") + 3, 0xFF + 3, text.tokenizer.eos_token_id
    assert text.decode(torch.tensor([[seven, end, 0], [seven, stray, end]])) == ["7", None]
