"""An analysis's `data`, and finished models among its references."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import icl_lab
from icl_lab.errors import InputError
from icl_lab.plugins.registry import PLUGINS
from icl_lab.store.locating import locate
from icl_lab.studies.evaluation import Evaluation
from icl_lab.studies.results import NEVER_LEARNED
from icl_lab.studies.sampling import lines_of_test
from icl_lab.studies.study import Study
from icl_lab.studies.study_file import read_study

pytestmark = pytest.mark.usefixtures("blank_figures")

LINEAR, VANILLA = "trained:regression/linear", "trained:blended/vanilla"
WINE = {"kind": "table", "path": "sklearn:wine", "positive": 1}
DIABETES = {"kind": "table", "path": "sklearn:diabetes", "labels": "real"}


def run(study, out, **keys):
    return icl_lab.run(study, out, threads=1, quiet=True, **keys).table


def values(results, experiment, metric):
    rows = results.query("experiment == @experiment and metric == @metric")
    return rows.groupby("predictor")["value"].mean()


def test_the_ceiling_is_the_tested_distributions_and_the_ideal_learner_trainings(tmp_path):
    own = {"kind": "error", "lengths": [5], "contexts": 50, "references": ["ceiling", "ideal"]}
    analyses = {"own": own, "noisy": own | {"data": {"noise": 1}}}
    results = run({"trained": LINEAR, "analyses": analyses}, tmp_path)
    clean, noisy = (values(results, name, "error") for name in analyses)
    assert clean["ceiling"] == clean["ideal"] < 1e-3
    # With as many examples as weights, fitting the noise exactly is far worse than answering 0.
    assert noisy["ceiling"] < 1 < noisy["ideal"]
    assert noisy["regression/linear"] > clean["regression/linear"]
    assert set(results["tested_on"]) == {"", "noise=1"}
    assert "Tested on noise=1" in (tmp_path / "report.html").read_text("utf-8")


def test_sample_writes_the_tested_prompts():
    data = {"inputs": "signs", "points": 8, "families": ["R"]}
    plan = read_study({"trained": VANILLA, "analyses": [{"kind": "accuracy", "data": data}]})
    line = json.loads(next(lines_of_test(plan, "accuracy")))
    assert np.abs(line["x"]).tolist() == [[1, 1, 1]] * 7
    assert line["conditions"]["family"] == "R"
    assert "inputs=signs" in line["tested_on"]


@pytest.mark.parametrize(("data", "share"), [({"regime": "noisy"}, 0.2), ({"points": 99}, 0)])
def test_labels_are_flipped_only_where_the_test_itself_is_noisy(data, share):
    base = {"data": {"families": ["LC"], "regime": "noisy", "noise": 0.2}}
    analysis = {"kind": "context_length", "lengths": [98], "data": data}
    plan = read_study({"base": base, "analyses": [analysis]})
    _, batches = next(plan.evaluation("context_length", plan.members[0]).prompts())
    prompts = next(batches)
    assert (prompts.y != prompts.clean_y).float().mean() == pytest.approx(share, abs=0.02)


def test_other_tasks_of_arithmetic_become_its_test_split():
    data = {"coefficients": [[5], [5]], "digits": 1}
    study = {"trained": "trained:arithmetic/train3"}
    plan = read_study(study | {"analyses": [{"kind": "exact_match", "contexts": 2, "data": data}]})
    *_, line = map(json.loads, lines_of_test(plan, "exact_match"))
    assert (line["conditions"], line["parameters"]) == ({"split": "test"}, [5, 5])
    assert np.max(line["x"]) < 10


@pytest.mark.parametrize(
    ("base", "analysis", "cause"),
    [
        ({}, {"data": {"dim": 4}}, "dim 4, and the model's are real numbers of dim 3"),
        ({}, {"data": {"classes": 3}}, "3 classes"),
        ({}, {"data": {"kind": "regression", "dim": 3}}, "labels are real numbers"),
        ({}, {"data": {"kind": "markov"}}, "tokens"),
        ({}, {"data": {"input": "uniform"}}, "did you mean 'inputs'"),
        ({}, {"data": {"weights": [1, 3]}}, "weights would have no effect"),
        ({}, {"data": {"regime": "blended"}}, "no one function"),
        ({}, {"data": {"noise": 0.3}}, "noise would have no effect"),
        ({}, {"data": {"families": "R"}, "families": "LC"}, "families would have no effect"),
        ({}, {"data": WINE, "flips": [0.1]}, "flips would have no effect"),
        ({}, {"data": WINE, "kind": "patching"}, "no labels to change"),
        ({}, {"data": WINE, "kind": "task_vector"}, "new function"),
        ({}, {"data": WINE, "kind": "probe"}, "parameters"),
        ({}, {"data": WINE, "kind": "context_length", "longer": [200]}, "too short"),
        ({}, {"data": {"inputs": "uniform"}, "kind": "ideal_gap"}, "takes no data"),
        ({}, {"data": {"points": 50}, "kind": "heads", "ablation": "mean"}, "length"),
        ({}, {"references": [LINEAR]}, "dim 3, and the model's are real numbers of dim 5"),
        ({}, {"references": ["no/such"]}, "not the folder of a run"),
        ({"model": {"kind": "gpt2"}}, {"data": {"points": 101}}, "positions for 99"),
        ({"data": {"kind": "regression"}}, {"data": WINE}, "labels: real"),
        ({"data": {"kind": "regression"}}, {}, "scored by error"),
        ({"data": {"kind": "arithmetic"}}, {"data": {"digits": 5}}, "room for 4"),
        ({"data": {"kind": "arithmetic"}}, {"data": {"notation": "words"}}, "notation"),
    ],
)
def test_a_test_that_does_not_fit_is_refused_as_the_study_is_read(base, analysis, cause):
    with pytest.raises(InputError, match=cause):
        read_study({"base": base, "analyses": [{"kind": "accuracy"} | analysis]})


@pytest.mark.parametrize(
    ("own", "analysis", "cause"),
    [
        ({}, {"data": {"families": "quadratic"}, "families": "linear"}, "families would have no"),
        ({}, {"data": {"cap": 45}, "families": "quadratic"}, "cap would have no"),
        ({}, {"data": {"noise": 0.2}, "shifts": ["noise=1"]}, "noise would have no"),
        ({}, {"data": {"pool": 4}, "shifts": ["new_tasks"]}, "pool would have no"),
        ({"pool": 4}, {"data": {"families": "quadratic"}}, "pool: null"),
        ({"pool": 4}, {"data": {"cap": 45}}, "pool: null"),
        ({"scale": 10}, {"data": DIABETES, "references": [LINEAR]}, "label_scale of 22"),
    ],
)
def test_so_is_one_that_would_mislabel_a_regression(own, analysis, cause):
    base = {"data": {"kind": "regression", "dim": 5, "points": 11} | own}
    with pytest.raises(InputError, match=cause):
        read_study({"base": base, "analyses": [{"kind": "error"} | analysis]})


def test_runs_that_differ_in_training_noise_are_tested_at_one_rate_or_refused():
    def read(data):
        study = {"base": {"data": {"regime": "noisy"}}, "sweep": {"data.noise": [0.1, 0.2]}}
        return read_study(study | {"analyses": [{"kind": "accuracy", "data": data}]})

    with pytest.raises(InputError, match=r"different tests: give data\.noise too"):
        read({"regime": "noisy"})
    for data in {"regime": "noisy", "noise": 0.25}, {"inputs": "uniform"}:
        plan = read(data)
        assert len({plan.evaluation("accuracy", one).prompts_key for one in plan.members}) == 1


def test_a_set_model_takes_a_test_of_switches_and_does_not_train_on_them(tmp_path):
    switching, short = {"regime": "switching"}, {"model": {"kind": "set"}, "train": {"steps": 1}}
    with pytest.raises(InputError, match="cannot see the order"):
        icl_lab.train(short | {"data": switching}, tmp_path / "run", quiet=True)
    analysis = {"kind": "accuracy", "data": switching, "contexts": 2, "references": []}
    assert len(run({"trained": VANILLA, "analyses": [analysis]}, tmp_path / "out"))


def assert_refused_before_training(study, out, cause):
    with pytest.raises(InputError, match=cause):
        run(study, out)
    assert not list(out.glob("runs/*"))


def test_a_reference_with_too_few_positions_is_refused_before_training(tmp_path):
    base = {"data": {"kind": "regression", "dim": 2, "points": 5}, "train": {"steps": 1}}
    gpt2 = {"model": {"kind": "gpt2", "width": 8, "layers": 1, "heads": 1}}
    icl_lab.train(base | gpt2, tmp_path / "short", threads=1, quiet=True)
    analysis = {"kind": "error", "lengths": [9], "references": [str(tmp_path / "short")]}
    study = {"base": base, "analyses": [analysis]}
    assert_refused_before_training(study, tmp_path / "out", "short.*positions for 4")


def test_so_is_a_users_model_with_no_room_for_the_tested_points(tmp_path):
    @icl_lab.model
    class FivePlaces(torch.nn.Module):
        def __init__(self, dim):
            super().__init__()
            self.places = torch.nn.Embedding(5, dim)

        def forward(self, xs, ys):
            return (xs * self.places(torch.arange(xs.shape[1]))).sum(2)

    base = {"data": {"kind": "regression", "points": 5}, "model": {"kind": "FivePlaces"}}
    study = {"base": base, "analyses": [{"kind": "error", "data": {"points": 9}}]}
    assert_refused_before_training(study, tmp_path / "out", "index out of range")


def test_so_is_a_pretrained_model_with_no_room_for_the_tested_shots(byt5, tmp_path):
    model = {"kind": "hf", "name": byt5["model.name"], "max_tokens": 100}
    base = {"data": {"kind": "arithmetic", "digits": 1, "shots": 2}, "model": model}
    study = {"base": base, "analyses": [{"kind": "accuracy", "data": {"shots": 32}}]}
    assert_refused_before_training(study, tmp_path / "out", "run base.*100")


def test_a_reference_that_never_learned_is_flagged(tiny_keys, tmp_path):
    icl_lab.train(tiny_keys, tmp_path / "brief", threads=1, quiet=True)
    analysis = {"kind": "accuracy", "contexts": 3, "references": [str(tmp_path / "brief"), VANILLA]}
    study = {"base": {"data": tiny_keys["data"], "model": "none"}, "analyses": [analysis]}
    flagged = run(study, tmp_path / "out").groupby("flag")["predictor"].unique()[NEVER_LEARNED]
    assert set(flagged) == {str(tmp_path / "brief")}


def test_an_edited_table_is_scored_afresh_and_a_report_needs_no_table(tmp_path):
    x = np.random.default_rng(0).normal(size=(150, 3))
    frame = pd.DataFrame(x, columns=list("abc")).assign(y=x[:, 0] > 0)
    (folder := tmp_path / "mine").mkdir()
    (study := folder / "study.yaml").write_text(
        f"trained: {VANILLA}\n"
        "analyses: [{kind: accuracy, contexts: 4, references: [], "
        "data: {kind: table, path: rows.csv, label: y}}]"
    )
    frame.to_csv(folder / "rows.csv")
    before = run(study, tmp_path / "out")
    frame.assign(y=frame["y"].to_numpy()[::-1]).to_csv(folder / "rows.csv")
    after = run(study, tmp_path / "out")
    assert after["value"][0] < 0.7 < 0.9 < before["value"][0]

    shutil.rmtree(folder)
    moved = (tmp_path / "out").rename(tmp_path / "moved")
    pd.testing.assert_frame_equal(icl_lab.Results(moved).table, after)

    data = {"kind": "table", "path": frame, "label": "y"}
    analysis = {"kind": "accuracy", "contexts": 4, "references": [], "data": data}
    from_python = run({"trained": VANILLA, "analyses": [analysis]}, moved)
    assert from_python["value"].tolist() == before["value"].tolist()


TASK = """
import icl_lab

@icl_lab.task
class Slope:
    def parameters(self, rng):
        return rng.normal(size=5)

    def sample(self, rng, w, count):
        x = rng.normal(size=(count, 5))
        return x, x @ w + OFFSET
"""


def test_a_users_task_as_data_is_scored_afresh_when_it_is_edited(tmp_path):
    analysis = {"kind": "context_length", "lengths": [10], "contexts": 5, "references": ["ideal"]}
    errors = []
    for offset in ("0", "3"):
        (plugin := tmp_path / f"slope{offset}.py").write_text(TASK.replace("OFFSET", offset))
        analyses = [analysis | {"data": {"kind": "Slope", "points": 11}}]
        study = {"plugins": [str(plugin)], "trained": LINEAR, "analyses": analyses}
        errors.append(values(run(study, tmp_path / "out"), "context_length", "error"))
        PLUGINS.clear()
    assert errors[0]["ideal"] < 1e-3 < errors[1]["ideal"]
    assert errors[0]["regression/linear"] < 0.1 < errors[1]["regression/linear"]
    assert set(icl_lab.Results(tmp_path / "out").table["family"]) == {"Slope"}


def test_a_finished_model_scores_as_a_reference_what_it_scores_as_a_run(tmp_path):
    shutil.copytree(locate("trained:blended/blended")[0].path, tmp_path / "Mine")
    (study := tmp_path / "study.yaml").write_text(
        f"trained: [{VANILLA}, trained:blended/blended]\n"
        f"analyses: [{{kind: accuracy, contexts: 3, references: [{VANILLA}, ./Mine]}}]"
    )
    loss = values(run(study, tmp_path / "out"), "accuracy", "log_loss")
    assert loss[VANILLA] == loss["blended/vanilla"] != loss["blended/blended"] == loss["./Mine"]

    shutil.rmtree(tmp_path / "Mine")
    assert "./Mine" in set(icl_lab.Results(tmp_path / "out").table["predictor"])
    shutil.copytree(locate(VANILLA)[0].path, tmp_path / "Mine")
    assert values(run(study, tmp_path / "out"), "accuracy", "log_loss")["./Mine"] == loss[VANILLA]


def test_a_tasks_own_reference_wins_over_a_runs_folder_of_its_name(tmp_path, monkeypatch):
    @icl_lab.task
    class Sums:
        def parameters(self, generator):
            return np.ones(5)

        def sample(self, generator, parameters, points):
            x = generator.normal(size=(points, 5))
            return x, x @ parameters

        def references(self):
            return {"oracle": lambda x, y, queries: queries.sum(1)}

    monkeypatch.chdir(tmp_path)
    shutil.copytree(locate(LINEAR)[0].path, "oracle")
    study = {
        "base": {"data": {"kind": "Sums", "points": 3}, "model": "none"},
        "analyses": [
            {"kind": "context_length", "contexts": 3, "references": ["oracle", "./oracle"]}
        ],
    }
    errors = values(run(study, "out"), "context_length", "error")
    assert errors["oracle"] < 1e-9 < 0.01 < errors["./oracle"]


def test_scores_under_an_earlier_name_never_stand_for_other_data():
    """Those names hashed no `data`."""
    old = next(Path(__file__).parents[1].glob("store/format-1/**/study.json")).parent
    stored = Study.open(old)
    table = next(one for one in stored.model_scores() if one.exists())
    analysis = table.evaluation.analysis.model_copy(update={"data": {"points": 5}})
    other = Evaluation.of(analysis, table.member.config)
    assert not replace(table, evaluation=replace(other, task_code={"other": "task"})).exists()
