"""`hf:FOLDER` on tiny models, saved in the ways that real ones are."""

import json
from pathlib import Path

import pytest
import torch
import transformers
from tokenizers import Tokenizer, decoders, models, processors

import icl_lab

WORDS = ["<s>", "</s>", "<unk>", "<eot>", *"0123456789 ,->\n."]
SHAPE = {"vocab_size": len(WORDS), "hidden_size": 32, "num_hidden_layers": 1}
ATTENTION = SHAPE | {"num_attention_heads": 2, "intermediate_size": 8}
SUM = [[1, 2]], [3], [[2, 4]]


def saved(folder, model, marks="$A"):
    """Save `model` beside a tokenizer of characters, which puts `marks` around a text."""
    vocabulary = {word: at for at, word in enumerate(WORDS)}
    characters = Tokenizer(models.BPE(vocabulary, [], unk_token="<unk>"))
    characters.decoder = decoders.Fuse()
    characters.post_processor = processors.TemplateProcessing(
        marks, special_tokens=[("<s>", 0), ("</s>", 1)]
    )
    transformers.PreTrainedTokenizerFast(
        tokenizer_object=characters, bos_token="<s>", eos_token="</s>", unk_token="<unk>"
    ).save_pretrained(folder)
    model.save_pretrained(folder)
    return f"hf:{folder}"


def writing(*tokens):
    """Make a Llama that follows each of `tokens` by the next, and the prompt's end by the first."""
    model = transformers.LlamaForCausalLM(transformers.LlamaConfig(**ATTENTION, eos_token_id=1))
    layer = model.requires_grad_(False).model.layers[0]
    for part in (layer.self_attn.o_proj, layer.mlp.down_proj, model.lm_head):
        part.weight.zero_()
    model.model.embed_tokens.weight.copy_(torch.eye(len(WORDS), 32))
    for before, after in zip((">", *tokens), tokens, strict=False):
        model.lm_head.weight[WORDS.index(after), WORDS.index(before)] = 1
    return model


def test_an_end_of_text_that_the_tokenizer_appends_is_left_out(tmp_path):
    name = saved(tmp_path, writing(" ", "6", "\n"), "<s> $A </s>")
    assert icl_lab.load(name).predict(*SUM).predictions.item() == 6


@pytest.mark.parametrize("marks", ["<s> $A", "<s> $A </s>"])
def test_a_start_of_text_is_kept(tmp_path, marks):
    torch.manual_seed(0)
    config = transformers.LlamaConfig(**ATTENTION, initializer_range=0.5)
    model = transformers.LlamaForCausalLM(config).requires_grad_(False)
    logits = model(torch.tensor([[0, *map(WORDS.index, "0.50 -> ")]])).logits[0, -1]
    expected = float(logits[WORDS.index("1")] - logits[WORDS.index("0")])
    answers = icl_lab.load(saved(tmp_path, model, marks)).predict([], [], [[0.5]])
    assert answers.logits.item() == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize("owner", ["config", "generation_config"])
def test_any_of_a_models_end_tokens_ends_its_answer(tmp_path, owner):
    model = writing(" ", "6", "<eot>")
    getattr(model, owner).eos_token_id = [1, 3]
    assert icl_lab.load(saved(tmp_path, model)).predict(*SUM).predictions.item() == 6


def test_a_number_that_never_ends_is_no_answer(tmp_path):
    assert icl_lab.load(saved(tmp_path, writing(" ", "6", "6"))).predict(*SUM).predictions.isnan()


INCOMPLETE = {
    "no head": (lambda: writing().model, "lm_head"),
    "a classifier": (
        lambda: transformers.LlamaForSequenceClassification(writing().config),
        "lm_head",
    ),
    "an encoder": (
        lambda: transformers.BertForMaskedLM(
            transformers.BertConfig(**ATTENTION, initializer_range=0.5)
        ),
        "not a causal",
    ),
}


@pytest.mark.parametrize("kind", INCOMPLETE)
def test_a_model_without_a_head_for_the_next_token_is_refused(tmp_path, icl, kind):
    torch.manual_seed(0)
    make, cause = INCOMPLETE[kind]
    name = saved(tmp_path / "model", make())
    with pytest.raises(icl_lab.InputError, match=cause):
        icl_lab.load(name).predict(*SUM)
    base = {"data": {"families": ["LC"], "points": 4}, "model": "none"}
    study = {"base": base, "analyses": [{"kind": "accuracy", "references": [name]}]}
    Path("study.yaml").write_text(json.dumps(study))
    code, _, messages = icl("run", "study.yaml", "--out", "out")
    assert (code, cause in messages, Path("out").exists()) == (2, True, False)


def gemma():
    text = ATTENTION | {"num_key_value_heads": 2, "head_dim": 8, "max_position_embeddings": 64}
    vision = ATTENTION | {"image_size": 8, "patch_size": 4}
    return transformers.Gemma3Config(text_config=text, vision_config=vision, mm_tokens_per_image=4)


LIMITED = {
    "text_config": gemma,
    "n_positions": lambda: transformers.GPT2Config(**ATTENTION, n_positions=64),
    "max_seq_len": lambda: transformers.MptConfig(**ATTENTION, max_seq_len=64),
}


@pytest.mark.parametrize("key", LIMITED)
def test_a_prompt_beyond_the_limit_is_refused_whichever_key_states_it(tmp_path, key):
    model = transformers.AutoModelForCausalLM.from_config(LIMITED[key]())
    predictor = icl_lab.load(saved(tmp_path, model))
    assert predictor.predict([[0.5]], [1], [[1.5]]).logits.isfinite()
    with pytest.raises(icl_lab.InputError, match=r"too long.* 64"):
        predictor.predict([[0.5]] * 20, [1] * 20, [[1.5]])


def test_a_prompt_that_the_tokenizer_cannot_write_is_refused(tmp_path):
    name = saved(tmp_path / "model", writing(" ", "6", "\n"))
    (tmp_path / "t.yaml").write_text('example: "f({x}) -> {y}\\n"')
    with pytest.raises(icl_lab.InputError, match="cannot write"):
        icl_lab.load(f"{name}@{tmp_path}/t.yaml").predict(*SUM)
