import math
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pandas as pd
import pytest
import torch

from icl_lab.bench import mixers, quick, race, steps, timings, usual
from icl_lab.bench.usual import AS_RUN, Usual
from icl_lab.config.overrides import merge
from icl_lab.importing.weights import IN_BLOCK
from icl_lab.models.predictor import ModelPredictor
from icl_lab.runs.config import read_run_file
from icl_lab.studies.study_file import read_study
from icl_lab.training.hardware import Hardware

CPU = Hardware("cpu", 1)
OUTER = {"x_in": "layout.x_in", "y_in": "layout.y_in", "body.wpe": "positions", "body.ln_f": "norm"}


def as_ours(theirs):
    weights = {}
    for key, value in theirs.state_dict().items():
        module, _, part = key.rpartition(".")
        if module.startswith("body.h."):
            _, _, layer, name = module.split(".", 3)
            weights[f"layers.{layer}.{IN_BLOCK[name]}.{part}"] = value.t()
        elif module != "body.wte":
            weights[f"{OUTER.get(module, module)}.{part}"] = value
    return weights


def test_our_run_of_the_usual_recipe_starts_as_hugging_faces_does():
    """With the next test, this is why its curve can stand for theirs."""
    config = read_run_file(AS_RUN)
    torch.manual_seed(0)
    theirs = as_ours(Usual(config, "cpu"))
    for name, ours in config.new_network().state_dict().items():
        if ours.numel() > 1:
            allowed = 4 / ours.numel() ** 0.5
            assert ours.std().item() == pytest.approx(theirs[name].std().item(), rel=allowed), name


def test_and_takes_the_same_steps_to_the_same_answers(tiny):
    config = tiny({"model.kind": "gpt2", "train.recipe": "usual", "train.lr": 3e-3})
    torch.manual_seed(0)
    theirs, ours = Usual(config, "cpu"), config.new_trainer(CPU)
    ours.network.load_state_dict(as_ours(theirs))
    for step in range(1, 21):
        prompts = config.batch_at(step)
        loss = ours.network.losses(prompts).mean().item()
        ours.advance(prompts)
        assert theirs.advance(prompts) == pytest.approx(loss, abs=1e-4)
    x, y, queries = prompts.x[0], prompts.y[0], torch.randn(usual.QUERIES_IN_PASS + 3, 3)
    found = ModelPredictor(ours.network).predict(x[None], y[None], queries[None]).logits[0]
    assert found.std() > 0.01
    torch.testing.assert_close(theirs.answer(x, y, queries), found, atol=1e-3, rtol=0)


def curves(slow, fast):
    rows = [
        (race.usual_config(rate).id, rate, 100 * step, 0.99, accuracy)
        for rate, curve in zip(race.USUAL_RATES, (slow, fast), strict=True)
        for step, accuracy in enumerate(curve, 1)
    ]
    return pd.DataFrame(rows, columns=["run", "rate", "step", "LC", "CC"])


@pytest.mark.parametrize(
    ("slow", "fast", "found", "is_decided"),
    [
        ([0.5, 0.9, 0.93], [0.5, 0.92, 0.9], (200, True), True),
        ([0.5, 0.9], [0.5, 0.92], (200, True), True),
        ([0.5, 0.9, 0.9], [0.5, 0.9, 0.9], (300, False), True),
        ([0.5, 0.9], [0.5, 0.9, 0.9], (200, False), False),
        ([0.5], [0.5, 0.9, 0.93], (100, False), False),  # the first rate might yet win
    ],
)
def test_the_usual_recipe_is_given_its_better_rate(slow, fast, found, is_decided):
    assert race.usual_steps(curves(slow, fast)) == found
    assert race.is_decided(curves(slow, fast), 250) == is_decided
    assert not race.is_decided(curves(slow, fast).assign(run="stale"), 250)


def test_a_racer_that_falls_short_has_no_time(tiny_keys, monkeypatch):
    monkeypatch.setattr(race, "CONTEXTS", 4)
    assert race.seconds_to_goal(tiny_keys, 0, CPU) == math.inf


def test_the_usual_recipe_stops_once_it_has_lost_and_goes_on_later(
    tiny_keys, tmp_path, monkeypatch
):
    monkeypatch.setattr(race, "AS_RUN", merge(tiny_keys, AS_RUN))
    monkeypatch.setattr(race, "USUAL_TRAINING", {"steps": 100, "validations": 50})
    first = race.usual_curves(3, CPU, tmp_path)
    assert list(first["step"]) == [2, 4, 2, 4]
    assert pd.read_csv(tmp_path / "usual.csv").equals(
        first.rename_axis(columns=None).reset_index(drop=True)
    )
    race.train_usual(run := race.usual_run(1e-3, tmp_path), 5, CPU)
    assert (run.folder.status().state, run.folder.status().step) == ("waiting", 6)


def test_the_command_prints_and_keeps_every_ratio(icl, tiny_keys, monkeypatch):
    def small(keys, overrides=None):
        return read_run_file(merge(tiny_keys, keys), overrides)

    def study(keys, seeds, hardware):  # studies have their own tests, and are slow to start
        read_study(keys, seeds=seeds)
        return timings.Cost(seeds / hardware.threads, 0)

    for module in (quick, timings):
        monkeypatch.setattr(module, "afresh", lambda timing, *arguments: timing(*arguments))
    for module in (steps, timings):
        monkeypatch.setattr(module, "read_run_file", small)
    monkeypatch.setattr(steps, "worker_pool", ThreadPoolExecutor)
    monkeypatch.setattr(steps, "TURN_SECONDS", 0)
    monkeypatch.setattr(timings, "our_study", study)
    monkeypatch.setattr(timings, "SECONDS", 0)
    monkeypatch.setattr(quick, "TEST", (2, 2))
    monkeypatch.setattr(mixers, "rows", lambda hardware: ())  # they have their own test
    monkeypatch.setattr(race, "RECIPE", tiny_keys)
    monkeypatch.setattr(race, "KEPT_CURVES", Path("kept.csv"))
    curves([0.0, 0.0, 0.5], [0.0, 0.5]).to_csv("kept.csv", index=False)
    monkeypatch.setattr(race, "CONTEXTS", 4)
    monkeypatch.setattr(race, "GOAL", {"LC": 0.01, "CC": 0.01})

    assert icl("bench", "--full")[0] == 2
    code, table, _ = icl("bench", "--full", "--out", "out", "--device", "cpu", "--threads", 2)
    assert code == 0
    kept = pd.read_csv("out/bench.csv", index_col="measure")
    assert [line[:44].rstrip() for line in table.splitlines()[1:]] == list(kept.index)
    assert (kept["ratio"]["a study on two cores"], kept["ratio"]["ten times the runs"]) == (2, 10)
    step, racing = kept.loc["a step: the same model and batch, fp32"], kept.iloc[-1]
    assert step["ratio"] == pytest.approx(step["against"] / step["found"])
    assert racing["note"].startswith("one seed's 200 steps")
    assert racing["ratio"] == pytest.approx(racing["against"] / racing["found"])
