import json
from pathlib import Path

import pandas as pd
import pytest
import torch
from matplotlib.figure import Figure
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

import icl_lab
from icl_lab.tasks.functions.bayes import Bayes


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("api") / "model"


@pytest.fixture(scope="module")
def model(tiny_keys, folder):
    return icl_lab.train(tiny_keys, folder, set={"train.tensorboard": True}, quiet=True)


@pytest.fixture(scope="module")
def prompt(tiny_keys):
    prompts = icl_lab.sample(tiny_keys, 10)
    return prompts.x, prompts.y, prompts.queries


def test_sampling_and_predicting_equal_the_commands(icl, tiny_keys, model, folder, prompt):
    Path("run.yaml").write_text(json.dumps(tiny_keys))
    Path("p.jsonl").write_text(lines := icl("sample", "run.yaml", "--count", 10)[1])
    lines = [json.loads(line) for line in lines.splitlines()]
    assert torch.equal(torch.tensor([line["x"] for line in lines]), prompt[0])
    answers = [json.loads(line) for line in icl("predict", folder, "p.jsonl")[1].splitlines()]
    expected = [answer["probabilities"][0] for answer in answers]
    assert model.predict(*prompt).probabilities[:, 0].tolist() == pytest.approx(expected, abs=1e-6)
    alone = model.predict(*(lines[3][key] for key in ("x", "y", "queries")))
    assert alone.probabilities.tolist() == pytest.approx([expected[3]], abs=1e-6)


def test_a_folder_or_a_shipped_model_is_sampled_as_the_command_does(icl, model, folder, prompt):
    assert torch.equal(icl_lab.sample(folder, 10).x, prompt[0])
    line = json.loads(icl("sample", "trained:regression/linear", "--count", 1)[1])
    assert torch.equal(icl_lab.sample("trained:regression/linear", 1).y[0], torch.tensor(line["y"]))


def test_a_site_is_read_and_replaced_without_changing_the_model(model, prompt):
    (x, y, queries), site = prompt, "layers.1.residual"
    before, state = model.predict(*prompt).logits, model.activations(site, *prompt)
    assert state.shape == (10, 12, 16)
    patched = model.with_hooks({site: lambda _: state})
    assert torch.equal(patched.predict(-x, y, -queries).logits, before)
    assert not torch.equal(model.predict(-x, y, -queries).logits, before)
    with pytest.raises(icl_lab.InputError, match=r"layers\.1\.residual"):
        model.with_hooks({"layers.1.residaul": print})


@pytest.mark.parametrize(
    ("x", "y", "queries", "cause"),
    [
        ([[1, 2]], [1], [[1, 2]], "width 2"),
        ([[1, 2, 3]], [1, 0], [[1, 2, 3]], "expected x"),
        ([[1, 2, 3]], [-1], [[1, 2, 3]], "a label is 0 or 1"),
        ([[1, 2, torch.nan]], [1], [[1, 2, 3]], "NaN"),
        ([[1, 2, 1e30]], [1], [[1, 2, 3]], "beyond"),
        ([[1, 2, 3]] * 10_001, [1] * 10_001, [[1, 2, 3]], "too long"),
        ([[1, 2, 3], [1]], [1, 0], [[1, 2, 3]], "no array"),
    ],
)
def test_a_bad_prompt_is_named(model, x, y, queries, cause):
    with pytest.raises(icl_lab.InputError, match=cause):
        model.predict(x, y, queries)


def test_a_baseline_takes_the_kind_that_it_is_told():
    prompt = [[0.0], [1.0], [2.0]], [0, 1, 1], [[0.0]]
    assert icl_lab.load("knn").predict(*prompt).predictions == 1
    assert icl_lab.load("knn", kind="regression").predict(*prompt).predictions == 2 / 3


def test_tensorboard_has_the_validation_curve(model, folder):
    events = EventAccumulator(str(folder / "tensorboard")).Reload().Scalars("accuracy/LC")
    curve = pd.read_csv(folder / "metrics.csv").query("on == 'LC' and metric == 'accuracy'")
    assert [event.step for event in events] == list(curve["step"])
    assert [event.value for event in events] == pytest.approx(list(curve["value"]))


@pytest.mark.usefixtures("blank_figures")
def test_a_study_gives_its_table_its_figures_and_its_models(tiny_keys, tmp_path, model, prompt):
    analyses = [{"kind": "accuracy", "contexts": 4, "references": ["majority"]}]
    study = {"base": tiny_keys, "sweep": {"seed": [0, 1]}, "analyses": analyses}
    results = icl_lab.run(study, tmp_path / "out", threads=1, quiet=True)
    stored = pd.read_csv(tmp_path / "out/results.csv")
    assert list(results.table) == list(stored)
    assert list(results.table["value"]) == pytest.approx(list(stored["value"]), nan_ok=True)
    assert isinstance(results.figures()["accuracy"], Figure)
    first, second = (results.load("base", seed).predict(*prompt).logits for seed in (0, 1))
    torch.testing.assert_close(first, model.predict(*prompt).logits, atol=1e-2, rtol=0)
    assert not torch.allclose(first, second, atol=1e-2)


def test_a_context_on_which_the_sampler_failed_has_no_answer(icl, monkeypatch):
    def predict(self, x, y, queries):
        return icl_lab.Answers.from_logits(queries[..., 0], failed=y[:, 0] == 1)

    monkeypatch.setattr(Bayes, "predict", predict)
    Path("run.yaml").write_text("data: {dim: 1}")
    answers = icl_lab.load("bayes:run.yaml").predict([[[1]]] * 2, [[0], [1]], [[[2]]] * 2)
    assert answers.logits[0] == 2
    assert answers.predictions.isnan().tolist() == [[False], [True]]
    Path("p.jsonl").write_text('{"x": [[1]], "y": [1], "queries": [[2]]}')
    line = json.loads(icl("predict", "bayes:run.yaml", "p.jsonl")[1])
    assert line["predictions"] == line["probabilities"] == [None]
