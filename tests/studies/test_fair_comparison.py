"""Sizes, one key for both rates, each run at its best, and matched parameters."""

import json
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml
from safetensors.torch import load_file

import icl_lab
from icl_lab.errors import InputError
from icl_lab.studies.study_file import read_study
from icl_lab.training.hardware import Hardware

BASE = {
    "data": {"kind": "regression", "dim": 2, "points": 5},
    "model": {"width": 8, "layers": 2},
    "train": {"steps": 6, "batch_size": 8, "warmup_steps": 0, "validations": 1, "snapshots": 1},
}


def test_lr_scale_is_both_rates_scaled(tiny):
    def weights(changes):
        config = tiny(changes)
        trainer = config.new_trainer(Hardware.choose("cpu", 1), "fp32")
        for step in (1, 2):
            trainer.advance(config.batch_at(step))
        return trainer.network.state_dict()

    scaled = weights({"train.lr_scale": 4})
    torch.testing.assert_close(scaled, weights({"train.lr": 0.012, "train.muon_lr": 0.08}))


@pytest.mark.parametrize(
    ("model", "size"),
    [
        ({}, 2 * (2 * 11 * 16)),  # keys and values of 11 tokens, in each of two layers
        ({"layout": "interleaved"}, 2 * (2 * 22 * 16)),
        ({"mixer": ["mamba2", "lstm"], "conv": 4}, 2 * 8 * 8 + 2 * 16 + 2 * 3 * 16),
    ],
)
def test_the_state_size_is_what_a_query_needs_of_its_context(tiny, model, size):
    assert tiny({"model": model}).sizes().state_size == size


def test_every_mixer_is_matched_to_the_same_count():
    runs = {name: {"model.mixer": name} for name in ("softmax", "mamba2", "gated_delta", "lstm")}
    runs |= {"bare": {"model": {"mlp": "none", "mixer": "gru"}}, "set": {"model.kind": "set"}}
    plan = read_study({"base": BASE, "runs": runs, "match_parameters": 24_000})
    assert len(plan.members) == 6
    for member in plan.members:
        count = sum(weight.numel() for weight in member.config.new_network().parameters())
        assert count == pytest.approx(24_000, rel=0.05 if member.name in ("bare", "set") else 0.001)


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"match_parameters": 100}, "the nearest that this model comes is"),
        ({"match_parameters": 5000, "set": {"model.mlp_width": 9}}, "mlp_width would have no"),
        ({"best_over": {"data.noise": [0, 1]}}, "only keys of train and model"),
        ({"best_over": {"seed": [0, 1]}}, "only keys of train and model"),
        ({"best_over": {"train.validations": [1, 2]}}, "would have no effect"),
        ({"best_over": {"model.kind": ["tuned", "set"]}}, "need the same model.kind"),
        (
            {"best_over": {"model.query_share": [None, 0]}, "set": {"model.kind": "set"}},
            "model.query_share",
        ),
    ],
)
def test_a_comparison_that_cannot_work_is_refused(keys, cause):
    with pytest.raises(InputError, match=cause):
        read_study({"base": BASE, **keys})


@pytest.mark.slow
def test_a_study_reports_each_run_at_its_least_validation_loss(icl, blank_figures):
    study = {
        "base": BASE,
        "sweep": {"model.mixer": ["linear", "gru"], "seed": [0, 1]},
        "best_over": {"train.lr_scale": [1e6, 0.5, 2]},  # the first diverges
        "analyses": [{"kind": "error", "contexts": 4, "lengths": [4], "references": ["zero"]}],
    }
    Path("s.yaml").write_text(yaml.safe_dump(study))
    code, _, messages = icl("run", "s.yaml", "--out", "out", "--threads", 1)
    assert code == 0, messages

    runs = []
    for folder in Path("out/runs").iterdir():
        config = yaml.safe_load((folder / "config.yaml").read_text())
        if (scale := config["train"]["lr_scale"]) < 1e6:
            loss = pd.read_csv(folder / "metrics.csv").query("metric == 'loss'")["value"].iloc[-1]
            count = sum(w.numel() for w in load_file(folder / "weights.safetensors").values())
            assert json.loads((folder / "run.json").read_text())["parameters"] == count
            runs.append([f"mixer={config['model']['mixer']}", scale, loss, count, folder.name])
    runs = pd.DataFrame(runs, columns=["name", "scale", "loss", "count", "folder"])
    results = pd.read_csv("out/results.csv").query("metric == 'error' and predictor != 'zero'")
    page, preview = Path("out/report.html").read_text(), icl("run", "s.yaml", "--dry-run")[1]
    for name, own in runs.groupby("name"):
        best = own.groupby("scale")["loss"].mean().idxmin()
        rows, count = results[results["predictor"] == name], own["count"].iloc[0]
        chosen = own[own["scale"] == best]["folder"]
        assert sorted(rows["run"]) == sorted(f"runs/{folder}" for folder in chosen)
        assert set(rows["train.lr_scale"]) == {best}
        assert set(rows["parameters"]) == {count}
        assert set(rows["state_size"]) == {16 if name == "mixer=gru" else 64}
        assert f"<td>{count:,}</td>" in page
        assert f" {count:,} " in preview
        edge = [line for line in page.splitlines() if "the lowest that was tried" in line]
        assert any(name in line for line in edge) == (best == 0.5)
    assert "train.lr_scale=1000000.0: <strong>diverged" in page
    assert icl_lab.Results("out").load("mixer=gru").predict([[1, 2]], [1], [[3, 4]])


@pytest.mark.slow
def test_a_best_value_at_the_edge_is_warned_of(icl, blank_figures):
    Path("s.yaml").write_text(
        yaml.safe_dump({"base": BASE, "best_over": {"train.lr_scale": [1, 2]}})
    )
    assert "beyond the sweep's edge" in icl("run", "s.yaml", "--out", "out", "--threads", 1)[2]
    assert "that was tried" in Path("out/report.html").read_text()
