import json
import subprocess
import sys
from pathlib import Path

import pytest
import torch

from icl_lab.config.files import to_yaml
from icl_lab.core.prompts import ask
from icl_lab.runs.run import Run

GOOD = '{"x": [[1, 2, 3]], "y": [1], "queries": [[0.5, 0, -1]]}'


@pytest.fixture
def model(icl, tiny_keys):
    Path("run.yaml").write_text(to_yaml(tiny_keys))
    assert icl("train", "run.yaml", "--out", "model", "--set", "model.kind=gpt2")[:2] == (0, "")
    return Run.open(Path("model"))


def test_sample_writes_the_training_prompts_and_predict_answers_them(icl, model):
    _, lines, _ = icl("sample", "run.yaml", "--count", 11)
    assert icl("sample", "run.yaml", "--count", 11, "--seed", 1)[1] != lines
    assert icl("sample", "model", "--count", 11)[1] == lines
    prompts, batch = [json.loads(line) for line in lines.splitlines()], model.config.batch_at(1)
    assert len(prompts) == 11
    for key in ("x", "y", "queries", "targets"):
        assert torch.tensor([p[key] for p in prompts[:8]]).float().equal(getattr(batch, key))

    Path("prompts.jsonl").write_text(lines)
    answers = [
        json.loads(line) for line in icl("predict", "model", "prompts.jsonl")[1].splitlines()
    ]
    chances = torch.tensor([answer["probabilities"] for answer in answers])
    torch.testing.assert_close(chances[:8], ask(model.predictor(), batch).logits.sigmoid())
    assert [answer["predictions"] for answer in answers] == (chances > 0.5).int().tolist()


def test_predict_reads_a_pipe_with_empty_contexts_and_windows_habits(model):
    lines = [GOOD, "", '{"X": [], "y": [], "queries": [[1, 2, 3e-1], [0, 0, 0]], "note": "é"}']
    lines += ['{"x": [], "y": [], "queries": []}', GOOD]
    command = [sys.executable, "-m", "icl_lab", "predict", "model@4", "-"]
    text = "\r\n".join(lines).encode("utf-8-sig")
    output = subprocess.run(command, input=text, capture_output=True, check=True).stdout
    answers = [json.loads(line) for line in output.splitlines()]
    assert [len(answer["predictions"]) for answer in answers] == [1, 2, 0, 1]
    assert answers[0] == answers[3]


@pytest.mark.parametrize("predictor", ["bayes:run.yaml", "Selector:run.yaml", "KNN", "logistic"])
def test_a_reference_answers_by_its_name(icl, predictor):
    Path("run.yaml").write_text("data: {families: [LC], dim: 1}")
    prompt = {
        "x": [[-3], [-2], [-1], [1], [2], [3]],
        "y": [1, 1, 1, 0, 0, 0],
        "queries": [[-2], [2]],
    }
    Path("prompts.jsonl").write_text(json.dumps(prompt) + '\n{"x": [], "y": [], "queries": []}')
    code, output, _ = icl("predict", predictor, "prompts.jsonl")
    assert code == 0
    assert [json.loads(line)["predictions"] for line in output.splitlines()] == [[1, 0], []]


def test_bayes_solves_arithmetic_and_gives_null_where_no_task_fits(icl):
    Path("run.yaml").write_text("data: {kind: arithmetic}")
    prompt = '{"x": [[132, 5532], [355, 22]], "y": [5796, 732], "queries": [[4412, 3356]]}\n'
    Path("prompts.jsonl").write_text(prompt + prompt.replace("732", "733"))
    lines = icl("predict", "bayes:run.yaml", "prompts.jsonl")[1].splitlines()
    assert list(map(json.loads, lines)) == [{"predictions": [12180]}, {"predictions": [None]}]


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (GOOD.replace("1, 2, 3", "1, 2"), "x.0 has width 2, and the model takes 3"),
        (GOOD.replace("0.5, ", ""), "queries.0 has width 2"),
        (GOOD.replace("0.5", "NaN"), "queries.0.0: should be a finite number"),
        (GOOD.replace("[1],", "[-1],"), "y.0 is -1, and a label is 0 or 1"),
        (GOOD.replace("[1],", "[1, 0],"), "x has 1 points and y has 2 labels"),
        (GOOD.replace("queries", "query"), "queries: this key is missing"),
        (GOOD.replace('"y"', '"x"'), "the key 'x' is repeated"),
        (GOOD[:-1], "expected one JSON object"),
        ("[" * 10**5, "maximum recursion depth"),
        (
            json.dumps({"x": [[0] * 3] * 12, "y": [0] * 12, "queries": []}),
            "a context of 12 points is too long",
        ),
    ],
    ids=range(10),
)
def test_a_bad_prompt_is_named_by_its_line_before_any_answer(icl, model, line, cause):
    Path("prompts.jsonl").write_text(f"{GOOD}\n\n{line}\n")
    code, output, messages = icl("predict", "model", "prompts.jsonl")
    assert (code, output) == (2, "")
    assert f"prompts.jsonl: line 3: {cause}" in messages


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("train bad.yaml --out out", "bad.yaml: data: unknown key 'dims'; did you mean 'dim'?"),
        ("train missing.yaml --out out", "missing.yaml: No such file"),
        ("train empty.yaml --out out --set train.steps=0", "train.steps: should be greater"),
        ("train empty.yaml --out out --set train.steps", "expected key.path=value"),
        ("train empty.yaml --out out --device tpu", "unknown device 'tpu'"),
        ("train empty.yaml --out out --device cuda:99", "not available"),
        ("train empty.yaml --out bad.yaml", "is a file, not a folder"),
        ("train empty.yaml", "--out DIR is missing"),
        ("run empty.yaml --out .", "holds other files"),
        ("reproduce blend --out out", "did you mean 'blended'?"),
        ("reproduce blended --profile huge --out out", "choose from smoke, demo, cpu, long, paper"),
        ("reproduce blended --out out --set data.families=[XX]", "unknown family 'XX'"),
        ("predict out empty.yaml", "out is no folder"),
        ("predict bayes:bad.yaml empty.yaml", "bad.yaml: data: unknown key 'dims'"),
        ("predict bayes:empty.yaml empty.yaml --assumed-noise 0.7", "to under 0.5, not 0.7"),
        ("predict knn empty.yaml --assumed-noise 0.1", "is only for bayes:RUN.yaml"),
        ("report out", "not the folder of a study"),
        ("status .", "not the folder of a study"),
    ],
)
def test_bad_input_exits_with_2_and_writes_nothing(icl, arguments, cause):
    Path("bad.yaml").write_text("data: {dims: 3}")
    Path("empty.yaml").touch()
    code, output, messages = icl(*arguments.split())
    assert (code, output) == (2, "")
    assert cause in messages
    assert {path.name for path in Path().iterdir()} == {"bad.yaml", "empty.yaml"}


def test_a_dry_run_lists_the_runs_and_writes_nothing(icl):
    code, output, _ = icl("reproduce", "blended", "--profile", "smoke", "--out", "out", "--dry-run")
    assert code == 0
    assert "heads-blended-8x8" in output
    assert "19 runs to train" in output
    assert "Estimated time" in output
    assert not list(Path().iterdir())


def test_a_lone_run_has_a_status_and_a_report(icl, model):
    assert icl("status", "model")[1].splitlines()[1].split()[2:4] == ["done", "8/8"]
    assert icl("report", "model")[0] == 0
    assert "data:image/svg+xml" in Path("model/report.html").read_text()


def test_help_does_not_load_torch():
    check = "import sys, icl_lab.cli.app; sys.exit('torch' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check]).returncode == 0
