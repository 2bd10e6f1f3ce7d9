"""A change to the lab's own code is noticed, and old scores are never mixed with new ones."""

import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import icl_lab
from icl_lab.core.answers import Answers
from icl_lab.models.points.codecs import Paired
from icl_lab.references.regressors import Regressor
from icl_lab.tasks.regression.data import RegressionData
from icl_lab.tasks.regression.shifts import Shift

BASE = {
    "data": {"kind": "regression", "dim": 2, "points": 5},
    "model": {"width": 8, "layers": 1},
    "train": {"steps": 8, "batch_size": 4, "validations": 1, "validation_contexts": 4},
}
ERROR = {"kind": "error", "contexts": 5, "lengths": [4], "references": ["zero", "averaging"]}
STUDY = {"base": BASE, "analyses": {"error": ERROR}}


def change_model(monkeypatch):
    """Training has one query, so the weights stay the same, and only tests read them otherwise."""
    forward = Paired.tokens
    monkeypatch.setattr(
        Paired, "tokens", lambda self, x, y, q: forward(self, x, y, q * q.shape[1] ** 2)
    )


def change_layers(monkeypatch):
    forward = Paired.tokens
    monkeypatch.setattr(Paired, "tokens", lambda *arguments: -forward(*arguments))


def change_training_prompts(monkeypatch):
    batch = RegressionData.batch
    monkeypatch.setattr(RegressionData, "batch", lambda s, n, seed, step: batch(s, n, 9, step))


def change_test_prompts(monkeypatch):
    monkeypatch.setattr(Shift, "inputs", lambda self, x, queries, *_: (x, 2 * queries))


def change_reference(monkeypatch):
    predict = Regressor.predict

    def shifted(self, *prompt):
        return Answers(predict(self, *prompt).predictions + (self.name == "averaging"))

    monkeypatch.setattr(Regressor, "predict", shifted)


def as_an_earlier_release_wrote_it():
    shutil.rmtree("out/fingerprints")
    for path in Path("out").glob("runs/*/fingerprint.safetensors"):
        path.unlink()


def results():
    return pd.read_csv("out/results.csv")[["experiment", "predictor", "metric", "value"]]


@pytest.mark.parametrize(
    ("change", "has_fingerprints", "jobs"),
    [
        (None, True, 0),
        (None, False, 0),
        (change_model, True, 2),
        (change_layers, False, 2),
        (change_model, False, 1),
        (change_training_prompts, True, 2),
        (change_test_prompts, True, 3),
        (change_test_prompts, False, 3),
        (change_reference, True, 1),
        (change_reference, False, 1),
    ],
)
def test_a_folder_gives_what_a_new_one_would(
    run_study, monkeypatch, change, has_fingerprints, jobs
):
    assert run_study(STUDY)[0] == 0
    if not has_fingerprints:
        as_an_earlier_release_wrote_it()
    before = {path.read_bytes() for path in Path("out").glob("scores/*")}
    if change:
        change(monkeypatch)
    code, messages = run_study(STUDY)
    assert (code, messages.count("done:")) == (0, jobs)
    assert before <= {path.read_bytes() for path in Path("out").rglob("*.csv")}, "nothing is lost"
    assert "done:" not in run_study(STUDY)[1]
    again = results()
    shutil.rmtree("out")
    run_study(STUDY)
    pd.testing.assert_frame_equal(again, results())


def test_scores_do_not_outlive_their_run_even_if_its_weights_come_out_the_same(
    run_study, monkeypatch
):
    run_study(STUDY)
    before = results()
    change_model(monkeypatch)
    shutil.rmtree("out/runs")
    run_study({"base": BASE, "analyses": {"error": ERROR | {"contexts": 6}}})
    run_study(STUDY)
    assert results()["value"][0] != before["value"][0]


def test_a_model_without_weights_keeps_its_scores_until_the_prompts_change(run_study, monkeypatch):
    run_study(STUDY)
    as_an_earlier_release_wrote_it()
    next(Path("out").glob("runs/*/weights.safetensors")).unlink()
    shutil.copytree("out", "published")
    assert run_study(STUDY, "--seeds", "2")[0] == 0
    assert set(pd.read_csv("out/results.csv")["seed"].dropna()) == {0, 1}

    shutil.rmtree("out")
    shutil.copytree("published", "out")
    change_test_prompts(monkeypatch)
    code, messages = run_study(STUDY, "--seeds", "2")
    assert (code, "weights.safetensors" in messages) == (1, True)
    assert set(pd.read_csv("out/results.csv")["seed"].dropna()) == {1}


@pytest.mark.parametrize("has_fingerprint", [True, False])
def test_a_model_that_answers_otherwise_is_refused_wherever_it_is_used(
    tmp_path, monkeypatch, has_fingerprint
):
    old, new = tmp_path / "old", tmp_path / "new"
    icl_lab.train(BASE, old, threads=1, quiet=True)
    if not has_fingerprint:
        (old / "fingerprint.safetensors").unlink()
    change_layers(monkeypatch)
    for use in (
        lambda: icl_lab.load(old),
        lambda: icl_lab.train(BASE, old),
        lambda: icl_lab.train({"train": {"start_from": str(old), "steps": 1}}, new),
        lambda: icl_lab.run({"trained": str(old), "analyses": [ERROR]}, new),
    ):
        with pytest.raises(icl_lab.InputError, match="trained with other code"):
            use()
    assert not new.exists()


@pytest.mark.parametrize(
    ("data", "analysis", "jobs"),
    [
        ({"kind": "markov", "length": 6}, {"kind": "context_length", "references": ["unigram"]}, 2),
        (BASE["data"] | {"outliers": 0.1}, ERROR | {"shifts": ["repeated"]}, 3),
        (BASE["data"], ERROR | {"shifts": ["repeated"]}, 0),
        (BASE["data"], {"kind": "patching", "contexts": 2}, 1),
    ],
)
def test_a_mend_outdates_earlier_scores_once(run_study, data, analysis, jobs):
    study = {"base": BASE | {"data": data}, "analyses": {"test": analysis | {"contexts": 2}}}
    run_study(study)
    as_an_earlier_release_wrote_it()
    assert [run_study(study)[1].count("done:") for _ in range(2)] == [jobs, 0]


def test_of_the_scores_from_before_ties_were_shared_those_with_a_tie_are_outdated(
    run_study, monkeypatch
):
    study = {"base.data.points": 11, "analyses.accuracy.references": ["majority", "knn"]}
    with monkeypatch.context() as earlier:
        earlier.setattr(Answers, "credit", lambda self, y: (self.predictions == y).double())
        run_study(study)
    as_an_earlier_release_wrote_it()
    run_study(study)
    (moved,) = Path("out").glob("outdated/*/scores/*")
    assert "majority" in moved.name


def test_rounding_is_no_change(run_study, monkeypatch):
    run_study(STUDY)
    forward, prompts = Paired.tokens, Shift.prompts
    monkeypatch.setattr(Paired, "tokens", lambda *arguments: (1 + 1e-6) * forward(*arguments))
    monkeypatch.setattr(
        Shift, "prompts", lambda *a: (replace(p, y=(1 + 1e-6) * p.y) for p in prompts(*a))
    )
    assert "done:" not in run_study(STUDY)[1]
