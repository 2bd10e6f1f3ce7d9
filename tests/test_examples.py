import runpy
from pathlib import Path

import pandas as pd
import pytest

EXAMPLES = Path(__file__).parent.parent / "examples"
SMALL = ["train.steps=3", "train.validation_contexts=2", "analyses.*.contexts=3"]


def results_of(icl, name):
    flags = [part for setting in SMALL for part in ("--set", setting)]
    code, _, messages = icl("run", EXAMPLES / name, "--out", "out", "--threads", 2, *flags)
    assert code == 0, messages
    return pd.read_csv("out/results.csv")


@pytest.mark.usefixtures("blank_figures")
def test_a_new_family_is_blended_tested_and_given_its_references(icl):
    results = results_of(icl, "ball.yaml").query("metric == 'accuracy'")
    for family in ("ball", "LC", "R"):
        found = set(results[results["family"] == family]["predictor"])
        assert found >= {"regime=blended", "ceiling", "ideal", "selector", "majority"}
    assert results.query("family == 'ball' and predictor == 'ceiling'")["value"].min() > 0.85


def test_a_model_a_predictor_and_an_analysis_of_ones_own(icl):
    results = results_of(icl, "order.yaml").query("metric == 'squared_change'")
    change = results.groupby("predictor")["value"].max()
    assert change["ideal"] < 1e-6 < change["one_pass_of_sgd"]
    assert {"transformer", "recurrent"} <= set(change.index)


def test_a_table_of_ones_own_goes_to_a_report(icl, blank_figures):
    flags = "--threads", 1, "--set", "analyses.*.contexts=6"
    code, _, messages = icl("run", EXAMPLES / "table.yaml", "--out", "out", *flags)
    assert code == 0, messages
    results = pd.read_csv("out/results.csv").query("metric == 'accuracy'")
    accuracy = results.groupby("predictor")["value"].mean()
    assert {"logistic", "knn", "boosting"} < set(accuracy.index)
    assert accuracy["blended/vanilla"] > accuracy["majority"] + 0.1
    assert "patients.csv, of 240 rows" in Path("out/report.html").read_text("utf-8")


@pytest.mark.usefixtures("blank_figures")
def test_an_optimiser_and_a_loss_of_ones_own(icl):
    flags = ["--set", SMALL[0], "--set", SMALL[1], "--set", "train.stop_at.below=1000"]
    code, table, messages = icl("run", EXAMPLES / "training.yaml", "--out", "out", *flags)
    assert code == 0, messages
    steps = dict(line.split()[:2] for line in table.splitlines()[-3:])
    assert steps == {"muon": "1", "muon-huber": "1", "sgd": "1"}


def test_looking_inside(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(EXAMPLES / "look_inside.py"))
    whole, *ablated = (float(line.split(": ")[1]) for line in capsys.readouterr().out.splitlines())
    assert len(ablated) == 4
    assert whole > 0.8
    assert min(ablated) < whole - 0.02
