import json

import pandas as pd
import pytest
import torch

from icl_lab.config.files import to_yaml
from icl_lab.runs.run import Run
from icl_lab.runs.validation import Validation
from icl_lab.store.run_folder import RunFolder
from icl_lab.training.hardware import Hardware

CPU = Hardware("cpu", 1)


@pytest.mark.parametrize("kind", ["encoder_decoder", "decoder"])
@pytest.mark.slow
def test_a_model_learns_to_tell_tasks_apart_in_context(tiny_sums, tmp_path, kind):
    data = {"data.coefficients": [[1, 2], [0]], "data.digits": 1, "data.test": None}
    train = {"train.steps": 250, "train.batch_size": 32, "train.validation_contexts": 200}
    config = tiny_sums(data | train | {"model.kind": kind, "model.width": 32, "data.queries": 2})
    run = Run(config, RunFolder(tmp_path))
    run.train(CPU)
    accuracy = run.final_metrics().query("metric == 'accuracy'")["value"].item()
    assert accuracy > 0.9  # 0.55 by guessing
    assert not run.shortfall()


@pytest.mark.parametrize("stop_at", [None, 6])
def test_the_least_validation_loss_chooses_the_weights(tiny_sums, tmp_path, monkeypatch, stop_at):
    keys = {"train.validations": 4, "train.checkpoint_seconds": 0, "train.decay_share": 0}
    short = Run(
        tiny_sums(keys | {"train.steps": 4, "train.keep": "last"}), RunFolder(tmp_path / "a")
    )
    short.train(CPU)

    losses, steps = {2: 3.0, 4: 1.0, 6: 2.0, 8: 1.5}, [0]

    def scripted(*_):
        step = steps[-1] + 1
        points = [("prompts", "loss", losses[step]), ("test", "accuracy", step / 8)]
        return pd.DataFrame(points, columns=["on", "metric", "value"])

    def stop(step):
        if step == stop_at:
            raise KeyboardInterrupt
        steps.append(step)

    monkeypatch.setattr(Validation, "score", scripted)
    run = Run(tiny_sums(keys), RunFolder(tmp_path / "b"))
    if stop_at:
        with pytest.raises(KeyboardInterrupt):
            run.train(CPU, stop)
    run.train(CPU, steps.append)
    assert run.folder.status().kept_step == 4
    torch.testing.assert_close(run.folder.weights(), short.folder.weights(), atol=0, rtol=0)
    assert not run.folder.weights(8)["out.weight"].equal(run.folder.weights()["out.weight"])


def test_validation_is_part_of_a_runs_identity_only_where_it_chooses_the_weights(tiny_sums):
    for keep, distinct in (("best", 2), ("last", 1)):
        ids = {tiny_sums({"train.keep": keep, "train.validations": n}).id for n in (2, 3)}
        assert len(ids) == distinct


def test_sample_train_and_predict(icl, tiny_sums, tmp_path):
    config = tiny_sums({"train.validation_contexts": 50})
    (tmp_path / "run.yaml").write_text(to_yaml(config.model_dump(mode="json")))
    _, sampled, _ = icl("sample", "run.yaml", "--count", 3)
    for line in map(json.loads, sampled.splitlines()):
        (a, b), ((x, y),) = line["task"], line["queries"]
        assert line["targets"] == [a * x + b * y]
        digits = line["text"].translate(str.maketrans("^%{?!<>@;$", "0123456789"))
        assert digits.endswith(f",{line['y'][-1]}),({x},{y})")

    code, _, messages = icl("train", "run.yaml", "--out", "model", "--device", "cpu")
    assert code == 0
    assert "never learned its training tasks" in messages
    empty = '{"x": [], "y": [], "queries": [[1, 2.0], [3, 4]]}\n{"x": [], "y": [], "queries": []}'
    (tmp_path / "prompts.jsonl").write_text(sampled + empty)
    answers = list(map(json.loads, icl("predict", "model", "prompts.jsonl")[1].splitlines()))
    assert [[type(z) for z in answer.pop("predictions")] for answer in answers] == [[int]] * 3 + [
        [int, int],
        [],
    ]
    assert not any(answers)

    for prompt, cause in [
        ({"queries": [[100, 1]]}, "queries has 100, which is too long"),
        ({"queries": [[-1, 1]]}, "queries has -1"),
        ({"queries": [[1.5, 1]]}, "whole numbers"),
        ({"queries": [[1, 1, 1]]}, "width 3"),
        ({"x": [[1, 1]], "y": [10000]}, "y has 10000"),
        ({"x": [[1, 1]] * 65, "y": [2] * 65}, "65 examples is too long"),
    ]:
        (tmp_path / "bad.jsonl").write_text(json.dumps({"x": [], "y": [], "queries": []} | prompt))
        code, output, messages = icl("predict", "model", "bad.jsonl")
        assert (code, output) == (2, "")
        assert "line 1" in messages
        assert cause in messages


@pytest.mark.parametrize(
    ("study", "cause"),
    [
        ("base: {data: {kind: arithmetic, tasks: []}}", "the task set is empty"),
        ("base: {data: {kind: arithmetic, test: {tasks: [[5, 5]]}}}", "overlaps"),
        ("base: {data: {kind: arithmetic, test: {tasks: [[500, 5]]}}}", "too long for this model"),
        ("base: {data: {kind: arithmetic}, model: {kind: gpt2}}", "unknown kind 'gpt2'"),
        (
            "base: {data: {kind: arithmetic}}\nanalyses: [{kind: ideal_gap}]",
            "on functions data, and this is arithmetic",
        ),
        ("analyses: [{kind: exact_match}]", "on arithmetic data, and this is functions"),
    ],
)
def test_bad_input_exits_with_2_before_any_work(icl, tmp_path, study, cause):
    (tmp_path / "study.yaml").write_text(study)
    code, _, messages = icl("run", "study.yaml", "--out", "out")
    assert code == 2
    assert cause in messages
    assert not (tmp_path / "out").exists()
