import json
import os
from pathlib import Path

import pandas as pd
import pytest
import torch
from torch import nn
from transformers import GPT2Config, GPT2Model

import icl_lab
from icl_lab.runs.run_file import read_run_file

CONFIG = """
model: {family: gpt2, n_dims: 4, n_positions: 12, n_embd: 16, n_layer: 2, n_head: 2}
training:
  task: linear_regression
  task_kwargs: {}
  data: gaussian
  learning_rate: 1e-4
  train_steps: 11
  save_every_steps: 5
  curriculum:
    dims: {start: 2, end: 4, inc: 1, interval: 3}
    points: {start: 5, end: 9, inc: 2, interval: 3}
out_dir: ../models/linear
wandb: {name: mine}
"""
X, Y = torch.randn(3, 12, 5, generator=torch.Generator().manual_seed(0)).split([4, 1], -1)


def their_model(seed):
    torch.manual_seed(seed)
    shape = {"n_positions": 24, "n_embd": 16, "n_layer": 2, "n_head": 2}
    backbone = GPT2Model(GPT2Config(**shape, vocab_size=1, bos_token_id=0, eos_token_id=0))
    parts = {"_read_in": nn.Linear(4, 16), "_backbone": backbone, "_read_out": nn.Linear(16, 1)}
    model = nn.ModuleDict(parts).eval().requires_grad_(False)
    for weight in model.parameters():
        weight.normal_(std=0.4)
    return model


def their_answers(model):
    tokens = torch.zeros(3, 24, 4)
    tokens[:, ::2], tokens[:, 1::2, :1] = X, Y
    states = model["_backbone"](inputs_embeds=model["_read_in"](tokens)).last_hidden_state
    return model["_read_out"](states)[:, ::2, 0]


def our_answers(name):
    model = icl_lab.load(name)
    each = (model.predict(X[:, :n], Y[:, :n, 0], X[:, n : n + 1]) for n in range(12))
    return torch.cat([answers.predictions for answers in each], 1).float()


def save(weights, config=CONFIG, **keys):
    Path("theirs").mkdir(exist_ok=True)
    Path("theirs/config.yaml").write_text(config)
    state = {"model_state_dict": weights, "optimizer_state_dict": {}, "train_step": 10}
    torch.save(state, "theirs/state.pt", **keys)


@pytest.mark.parametrize("is_old", [False, True])
def test_a_checkpoint_and_its_snapshot_predict_the_same_after_import(icl, is_old):
    last, earlier = their_model(0), their_model(1)
    masks = {"bias": torch.ones(1, 1, 24, 24).tril(), "masked_bias": torch.tensor(-1e4)}
    masks = {f"_backbone.h.{n}.attn.{key}": masks[key] for n in (0, 1) for key in masks if is_old}
    tagged = "!munch.Munch" + CONFIG.replace("training:", "training: !munch.Munch")
    config = tagged + "inherit: [gone.yaml]" if is_old else CONFIG
    save(last.state_dict() | masks, config, _use_new_zipfile_serialization=not is_old)
    torch.save(earlier.state_dict() | masks, "theirs/model_5.pt")

    code, _, messages = icl("import", "theirs", "--out", "ours")
    assert code == 0, messages
    assert "optimizer_state_dict is not carried over" in messages
    for name, model in (("ours", last), ("ours@5", earlier)):
        assert their_answers(model).std() > 0.1
        torch.testing.assert_close(our_answers(name), their_answers(model), atol=1e-4, rtol=0)


@pytest.mark.usefixtures("blank_figures")
def test_an_imported_run_answers_prompts_and_is_tested_in_a_study(icl):
    save(their_model(0).state_dict(), CONFIG.replace("data: gaussian", "num_tasks: 3"))
    assert icl("import", "theirs", "--out", "ours")[0] == 0
    Path("p.jsonl").write_text('{"x": [], "y": [], "queries": [[1, 2, 3, 4]]}')
    assert len(json.loads(icl("predict", "ours", "p.jsonl")[1])["predictions"]) == 1
    Path("study.yaml").write_text(
        "trained: {old: ours}\n"
        "analyses: [{kind: error, contexts: 5, lengths: [11], references: [ceiling, ideal]}]"
    )
    assert icl("run", "study.yaml", "--out", "out", "--threads", 1)[0] == 0
    errors = pd.read_csv("out/results.csv").query("experiment == 'error' and metric == 'error'")
    assert dict(zip(errors["predictor"], errors["value"] < 1e-4, strict=True)) == {
        "old": False,
        "ceiling": True,
    }
    assert errors["flag"].isna().all()  # with its pool lost, nobody can say what it learned


def test_a_config_inherits_names_what_is_not_carried_over_and_trains(icl):
    Path("conf").mkdir()
    Path("conf/base.yaml").write_text(CONFIG)
    Path("conf/wide.yaml").write_text("model: {n_embd: 32, n_head: 8}")
    Path("conf/mine.yaml").write_text(
        "inherit: [base.yaml, wide.yaml]\nmodel: {n_head: 4}\nnotes: 0\n"
        "training: {task: sparse_linear_regression, task_kwargs: {sparsity: 2}, num_tasks: 7, "
        "keep_every_steps: 5}"
    )
    code, _, messages = icl("import", "conf/mine.yaml", "--out", "ours")
    assert code == 0, messages
    for key in ("notes", "out_dir", "wandb.name", "training.save_every_steps", "keep_every_steps"):
        assert f"{key} is not carried over" in messages
    config = read_run_file(Path("ours/run.yaml"))
    assert (config.model.width, config.model.heads, config.train.lr) == (32, 4, 1e-4)
    assert (config.data.families, config.data.sparsity, config.data.pool) == (("sparse",), 2, 7)
    assert [config.batch_at(step).x.shape[1] + 1 for step in (3, 4, 11)] == [5, 7, 9]
    assert icl("train", "ours/run.yaml", "--out", "model")[0] == 0


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("family: gpt2", "family: s4", "model.family"),
        ("n_head: 2", "n_head: 2, rotary: true", "rotary"),
        ("task: linear_regression", "task: fourier", "fourier"),
        ("task_kwargs: {}", "task_kwargs: {depth: 3}", "depth"),
        ("data: gaussian", "data: uniform", "training.data"),
        ("wandb:", "inherit: [c.yaml]\nwandb:", "circle"),
    ],
)
def test_what_cannot_be_honoured_is_refused_by_name(icl, old, new, cause):
    Path("c.yaml").write_text(CONFIG.replace(old, new))
    code, _, messages = icl("import", "c.yaml", "--out", "ours")
    assert (code, cause in messages, Path("ours").exists()) == (2, True, False)


class Planted:
    def __reduce__(self):
        return os.mkdir, ("planted",)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"_read_in.bias": Planted()}, "more than tensors"),
        ({"_read_in.bias": torch.zeros(3)}, "_read_in.bias has shape"),
        ({"_gate.weight": torch.zeros(3)}, "_gate.weight has no place"),
        ({"_read_out.bias": torch.tensor([torch.nan])}, "NaN"),
    ],
)
def test_a_bad_checkpoint_is_refused_and_never_run(icl, changes, cause):
    save(their_model(0).state_dict() | changes)
    code, _, messages = icl("import", "theirs", "--out", "ours")
    assert (code, cause in messages) == (2, True)
    assert not Path("planted").exists()
    assert not Path("ours").exists()
