import math
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import nullcontext
from pathlib import Path

import pandas as pd
import pytest
import torch

from icl_lab.bench import (
    goal,
    matrix_rate,
    mixers,
    quick,
    race,
    step_rows,
    steps,
    threads,
    timings,
    usual,
    usual_curves,
    waiting,
)
from icl_lab.bench.compiled import CompiledModel
from icl_lab.bench.usual import AS_RUN, UsualModel
from icl_lab.config.overrides import merge
from icl_lab.errors import InputError
from icl_lab.importing.weights import IN_BLOCK
from icl_lab.models.predictor import ModelPredictor
from icl_lab.runs.run_file import read_run_file
from icl_lab.studies.study_file import read_study
from icl_lab.training.hardware import Hardware

CPU = Hardware("cpu", 1)
OUTER = {"x_in": "codec.x_in", "y_in": "codec.y_in", "body.wpe": "positions", "body.ln_f": "norm"}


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
    theirs = as_ours(UsualModel(config, "cpu"))
    for name, ours in config.new_network().state_dict().items():
        if ours.numel() > 1:
            allowed = 4 / ours.numel() ** 0.5
            assert ours.std().item() == pytest.approx(theirs[name].std().item(), rel=allowed), name


def test_and_takes_the_same_steps_to_the_same_answers(tiny):
    config = tiny({"model.kind": "gpt2", "train.recipe": "usual", "train.lr": 3e-3})
    torch.manual_seed(0)
    theirs, ours = UsualModel(config, "cpu"), config.new_trainer(CPU)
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


def test_the_compiled_peer_is_the_same_model(tiny, lively, monkeypatch):
    monkeypatch.setattr(CompiledModel, "compile", lambda model, mode: None)
    config = tiny({"model.kind": "gpt2"})
    ours, peer, prompts = lively(config), CompiledModel(config, "cpu"), config.batch_at(1)
    renamed = {"codec.": "", "layers.": "body.blocks.", "mixer.": ""}
    weights = {"body.positions": (state := ours.state_dict()).pop("positions.weight")}
    for name, value in state.items():
        for old, new in renamed.items():
            name = name.replace(old, new)
        weights["body." * name.startswith("norm") + name] = value
    peer.load_state_dict(weights)
    assert peer.advance(prompts) == pytest.approx(ours.losses(prompts).mean().item(), abs=1e-5)


def test_a_steps_operations_are_those_of_the_textbook():
    model = {"width": 8, "layers": 3, "mlp_width": 20}
    keys = {"data": {"points": 10}, "model": model, "train": {"batch_size": 2}}
    tokens, in_a_block = 2 * 10, 4 * 8 * 8 + 2 * 8 * 20 + 2 * 10 * 8  # multiplications a token
    embedding, output = 7 * 8, 8  # the embedding's inputs need no gradient
    expected = 2 * tokens * (3 * (3 * in_a_block + output) + 2 * embedding)
    assert matrix_rate.operations_in_a_step(keys) == expected


@pytest.mark.slow
def test_the_rows_of_waiting_run_their_commands(tiny_keys, monkeypatch):
    monkeypatch.setattr(waiting, "SHORT_STUDY", {"base": tiny_keys})
    monkeypatch.setattr(waiting, "LARGE_STUDY", Path("absent"))
    monkeypatch.setattr(waiting, "TURNS", 1)
    rows = list(waiting.rows(CPU))
    assert [row.ratio for row in rows] == [row.found / rows[0].against for row in rows]
    assert rows[-1].measure == "waiting: icl status"


@pytest.mark.slow
def test_make_gpu_writes_one_file_of_every_part(tmp_path):
    flags = f"GPU_FLAGS=--device cpu --tiny --out {tmp_path / 'gpu.csv'}"
    subprocess.run(["make", "gpu", flags], cwd=Path(__file__).parents[2], check=True)
    results = pd.read_csv(tmp_path / "gpu.csv")
    assert list(results["part"].unique()) == ["tests", "steps", "seeds"]
    assert (results.query("part != 'tests'")["ratio"] > 0).all()


def curves(slow, fast):
    rows = [
        (usual_curves.config_at(rate).id, rate, 100 * step, 0.99, accuracy)
        for rate, curve in zip(usual_curves.RATES, (slow, fast), strict=True)
        for step, accuracy in enumerate(curve, 1)
    ]
    return pd.DataFrame(rows, columns=["run", "rate", "step", "LC", "CC"])


@pytest.mark.parametrize(
    ("slow", "fast", "found"),
    [
        ([0.5, 0.9, 0.93], [0.5, 0.92, 0.9], (200, True)),
        ([0.5, 0.9], [0.5, 0.92], (200, True)),
        ([0.5, 0.9, 0.9], [0.5, 0.9, 0.9], (300, False)),
        ([0.5, 0.9], [0.5, 0.9, 0.9], (200, False)),
        ([0.5], [0.5, 0.9, 0.93], (100, False)),  # the first rate might yet win
    ],
)
def test_the_usual_recipe_is_given_its_better_rate(slow, fast, found):
    assert usual_curves.steps_to_goal(curves(slow, fast)) == found


def test_the_kept_curves_are_of_todays_settings_and_others_are_refused(tmp_path, monkeypatch):
    usual_curves.stored().assign(run="stale").to_csv(tmp_path / "stale.csv", index=False)
    monkeypatch.setattr(usual_curves, "STORED", tmp_path / "stale.csv")
    with pytest.raises(InputError, match="other settings"):
        usual_curves.stored()


@pytest.mark.parametrize("name", race.RACERS)
def test_only_the_causal_race_needs_a_causal_model(name):
    assert read_run_file(race.RACERS[name][0]).model.is_causal == ("causal" in name)


def test_a_racer_that_falls_short_has_no_time(tiny_keys, monkeypatch):
    monkeypatch.setattr(race, "CONTEXTS", 4)
    usual_turns = (steps.Step(seconds, 0, 0) for seconds in range(1, 11))
    assert race.run_to_goal(tiny_keys, 0, CPU, usual_turns.__next__) == (math.inf, 5.5)


def test_a_race_reports_the_seed_of_median_ratio_beside_its_own_usual_step(monkeypatch):
    monkeypatch.setattr(usual_curves, "stored", lambda: curves([0.0, 0.99], [0.0, 0.0]))
    on_a_slow_machine, middle = race.Finish(30, usual_step=3), race.Finish(20, usual_step=1)
    short = race.Finish(math.inf, usual_step=2)
    row = race.median_row("any", "set", [short, on_a_slow_machine, middle])
    assert (row.against, row.found, row.ratio) == (200, 20, 10)
    assert row.note.endswith("seeds that got there: 2 of 3")
    assert math.isnan(race.median_row("any", "set", [short, short, middle]).ratio)


def test_the_usual_recipe_stops_when_asked_and_goes_on_later(icl, tiny_keys, monkeypatch):
    monkeypatch.setattr(usual_curves, "AS_RUN", merge(tiny_keys, AS_RUN))
    monkeypatch.setattr(usual_curves, "TRAINING", {"steps": 100, "validations": 50})
    monkeypatch.setattr(usual_curves, "worker_pool", ThreadPoolExecutor)
    assert icl("bench", "--usual-steps", 3)[0] == 2
    for most, reached in ((3, [2, 4]), (5, [2, 4, 6])):
        assert icl("bench", "--usual-steps", most, "--out", "out", "--threads", 1)[0] == 0
        assert list(pd.read_csv("out/usual.csv")["step"]) == 2 * reached


def test_the_rows_of_threads_say_what_a_run_takes_by_default(tiny_keys, monkeypatch):
    monkeypatch.setattr(threads, "SHORT_RUN", tiny_keys)
    monkeypatch.setattr(threads, "TURNS", 1)
    monkeypatch.setattr(threads, "busy_process", nullcontext)
    monkeypatch.setattr(torch, "set_num_threads", lambda count: None)  # slow on busy cores
    busy, idle = threads.compare()
    assert (busy.ratio, idle.ratio) == (busy.found / busy.against, idle.against / idle.found)
    assert busy.note.endswith("by default it takes 1")


def test_the_command_prints_and_keeps_every_ratio(icl, tiny_keys, monkeypatch):
    def small(keys, overrides=None):
        return read_run_file(merge(tiny_keys, keys), overrides)

    def study(keys, seeds, hardware):  # studies have their own tests, and are slow to start
        read_study(keys, seeds=seeds)
        return timings.Cost(seeds / hardware.threads, 0)

    monkeypatch.setattr(quick, "in_new_process", lambda timing, *arguments: timing(*arguments))
    monkeypatch.setattr(step_rows, "in_new_process", lambda timing, *arguments: 1e9)
    monkeypatch.setattr(step_rows, "COMPILERS", ())
    for module in (steps, timings, matrix_rate):
        monkeypatch.setattr(module, "read_run_file", small)
    monkeypatch.setattr(steps, "worker_pool", ThreadPoolExecutor)
    monkeypatch.setattr(steps, "TURN_SECONDS", 0)
    monkeypatch.setattr(timings, "our_study", study)
    monkeypatch.setattr(timings, "SECONDS", 0)
    monkeypatch.setattr(quick, "TEST", (2, 2))
    for module in (mixers, threads, waiting):  # they have their own tests
        monkeypatch.setattr(module, "rows", lambda hardware: ())
    monkeypatch.setattr(race, "RACERS", dict.fromkeys(race.RACERS, (tiny_keys, (1,))))
    monkeypatch.setattr(usual_curves, "STORED", Path("kept.csv"))
    curves([0.0, 0.0, 0.5], [0.0, 0.0, 0.0]).to_csv("kept.csv", index=False)
    monkeypatch.setattr(race, "CONTEXTS", 4)
    for family in goal.GOAL:
        monkeypatch.setitem(goal.GOAL, family, 0.01)

    code, table, _ = icl("bench", "--full", "--out", "out", "--device", "cpu", "--threads", 2)
    assert code == 0
    kept = pd.read_csv("out/bench.csv", index_col="measure")
    assert [line[:48].rstrip() for line in table.splitlines()[1:]] == list(kept.index)
    assert (kept["ratio"]["a study on two cores"], kept["ratio"]["ten times the runs"]) == (2, 10)
    step, racing = kept.loc["a step: the same model and batch, fp32"], kept.iloc[-1]
    assert step["ratio"] == pytest.approx(step["against"] / step["found"])
    assert racing["note"].startswith("the usual recipe takes 300 steps")
    assert racing["ratio"] == pytest.approx(racing["against"] / racing["found"])

    curves([0.0], [0.0]).to_csv("kept.csv", index=False)
    assert next(race.rows(CPU, print)).note.startswith("a lower bound")
