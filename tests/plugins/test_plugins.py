import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

import cloudpickle
import pandas as pd
import pytest
import torch

import icl_lab
from icl_lab.plugins.registry import PLUGINS
from icl_lab.plugins.sending import plugins_in_memory
from icl_lab.runs.run import Run
from icl_lab.runs.run_file import read_run_file
from icl_lab.store.run_folder import RunFolder
from icl_lab.training.hardware import Hardware

PLUGIN = """\
import torch
import icl_lab
SHIFT = 0.0
def helper(value):
    return value + SHIFT
@icl_lab.family(prior=lambda dim: torch.distributions.Uniform(-torch.ones(1), 1))
def step(edge, x):
    return helper(x[:, 0] - edge)
@icl_lab.model
class Flat(torch.nn.Linear):
    def __init__(self, dim):
        super().__init__(dim, 1)
    def forward(self, xs, ys):
        return super().forward(xs)[..., 0]
"""
RUN = """
plugins: [mine.py]
data: {families: [step], dim: 1, points: 6}
model: {kind: flat}
train: {steps: 4, validation_contexts: 2, checkpoint_seconds: 0}
"""


@pytest.fixture(autouse=True)
def _files(icl):
    Path("mine.py").write_text(PLUGIN)
    Path("run.yaml").write_text(RUN)


def edit(old, new, file="mine.py"):
    text = Path(file).read_text()
    assert old in text
    Path(file).write_text(text.replace(old, new))


def run_id():
    return read_run_file(Path("run.yaml")).id


@pytest.mark.parametrize(
    ("old", "new", "is_same"),
    [
        ("SHIFT = 0.0", "SHIFT = 0.5", False),
        ("value + SHIFT", "value - SHIFT", False),
        ("ones(1), 1)", "ones(1), 2)", False),
        ("(xs)[..., 0]", "(2 * xs)[..., 0]", False),
        ("SHIFT = 0.0", "# a comment\n\nSHIFT = (0.0)", True),
    ],
)
def test_a_runs_id_follows_the_code_that_it_rests_on(old, new, is_same):
    before = run_id()
    edit(old, new)
    assert (run_id() == before) == is_same


@pytest.mark.parametrize("constant", ["pd.DataFrame([2.0])", "np.random.default_rng(2)"])
def test_the_id_follows_a_librarys_object_in_a_module_beside_the_file(constant):
    Path("parts").mkdir()  # with no __init__.py
    Path("parts/table.py").write_text(f"import numpy as np, pandas as pd\nVALUE = {constant}")
    edit("SHIFT = 0.0", "import parts.table\nSHIFT = 0.0, parts.table")
    before = run_id()
    assert run_id() == before
    edit("2", "33", "parts/table.py")
    assert run_id() != before


def test_workers_are_sent_the_code_that_was_hashed_and_not_a_later_edit(monkeypatch):
    Path("imported.py").write_text("def one(x, y, queries):\n    return 1")
    monkeypatch.syspath_prepend(Path.cwd())
    icl_lab.predictor(importlib.import_module("imported").one)
    sent = plugins_in_memory()
    del sys.modules["imported"]
    edit("return 1", "return 100", "imported.py")
    assert cloudpickle.loads(sent)["predictor", "one"].function(0, 0, 0) == 1


def test_changed_code_never_goes_on_in_an_old_runs_folder(icl):
    assert icl("train", "run.yaml", "--out", "model")[0] == 0
    edit("SHIFT = 0.0", "SHIFT = 0.5")
    code, _, messages = icl("train", "run.yaml", "--out", "model")
    assert (code, "family step" in messages) == (2, True)


def test_a_resumed_run_is_the_same_to_the_bit():
    def stop(step):
        if step == 2:
            raise KeyboardInterrupt

    whole, cut = (Run(read_run_file(Path("run.yaml")), RunFolder(Path(name))) for name in "ab")
    whole.train(Hardware("cpu", 1))
    with pytest.raises(KeyboardInterrupt):
        cut.train(Hardware("cpu", 1), stop)
    assert cut.folder.checkpoint_path.exists()
    icl_lab.train("run.yaml", "b", quiet=True)
    assert cut.folder.status().digest == whole.folder.status().digest


@pytest.mark.usefixtures("blank_figures")
def test_a_parallel_study_reuses_work_until_the_code_changes_and_opens_without_it(icl):
    base = "".join(f"  {line}\n" for line in RUN.splitlines()[2:])
    Path("study.yaml").write_text(
        f"plugins: [mine.py]\nbase:\n{base}sweep: {{seed: [0, 1]}}\n"
        "analyses: [{kind: accuracy, contexts: 20, references: [majority]}]"
    )

    def run():
        code, _, messages = icl("run", "study.yaml", "--out", "out", "--threads", 2)
        assert code == 0, messages
        return messages, pd.read_csv("out/results.csv").query("predictor == 'majority'")

    assert run()[0].count("done: train") == 2
    messages, before = run()
    assert "done:" not in messages
    edit("SHIFT = 0.0", "SHIFT = 9.0")
    messages, after = run()
    assert "The family step has changed" in messages
    assert messages.count("done: train") == 2
    assert before["value"].iloc[0] < 1 == after["value"].iloc[0]

    Path("mine.py").unlink()
    PLUGINS.clear()
    assert icl("status", "out")[1].count("done") == 2
    assert "majority" in set(icl_lab.Results("out").table["predictor"])


def test_a_prior_gives_the_exact_bayes_answer(icl):
    """Given this context, the edge is uniform between -0.5 and 0.5."""
    prompt = {"x": [[-0.5], [0.5]], "y": [0, 1], "queries": [[-0.7], [-0.25], [0.3], [0.7]]}
    Path("p.jsonl").write_text(json.dumps(prompt))
    answer = json.loads(icl("predict", "bayes:run.yaml", "p.jsonl")[1])
    assert answer["probabilities"] == pytest.approx([0, 0.25, 0.8, 1], abs=0.06)


def test_a_family_with_no_prior_may_be_any_python_and_is_seeded():
    @icl_lab.family(draw=lambda generator, dim: generator.integers(dim))
    def axis(chosen, x):
        return x.numpy()[:, int(chosen)]

    first, again = (icl_lab.sample({"data": {"families": ["AXIS"]}}, 20) for _ in range(2))
    assert torch.equal(first.y, again.y)
    fits = ((first.x > 0) == first.y[..., None]).all(1)
    assert fits.any(1).all()
    assert fits.any(0).all()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("value + SHIFT", "value + SHIFTS", "mine.py, line 5: NameError"),
        ("SHIFT = 0.0", "SHIFT = = 0", "mine.py, line 3: invalid syntax"),
        ("SHIFT = 0.0", "SHIFT = 1 / 0", "mine.py, line 3: ZeroDivisionError"),
        ("x[:, 0] - edge", "x - edge", "mine.py, line 6: the family step gives shape"),
        ("forward(xs)", "forward(ys)", "mine.py, line 14: RuntimeError"),
        ("(xs)[..., 0]", "(xs)[..., 0] + ys", "line 13: the model Flat lets a prediction see"),
    ],
)
def test_an_error_points_at_the_users_line_before_any_work(icl, old, new, message):
    edit(old, new)
    code, _, messages = icl("train", "run.yaml", "--out", "model")
    assert (code, Path("model").exists()) == (2, False)
    assert message in messages


def test_a_folder_never_loads_code_by_itself(icl):
    assert icl("train", "run.yaml", "--out", "model")[0] == 0
    Path("p.jsonl").write_text('{"x": [], "y": [], "queries": [[1]]}')
    PLUGINS.clear()
    code, _, messages = icl("predict", "model", "p.jsonl")
    assert (code, "--plugin" in messages) == (2, True)
    assert "done" in icl("status", "model")[1]
    assert icl("predict", "model", "p.jsonl", "--plugin", "mine.py")[0] == 0


def test_a_function_is_a_predictor_by_its_address(icl):
    Path("means.py").write_text("def mean(x, y, queries):\n    return [y.mean()] * len(queries)")
    Path("p.jsonl").write_text('{"x": [[1], [2]], "y": [2, 123456789], "queries": [[1]]}')
    answer = json.loads(icl("predict", "python:means:mean", "p.jsonl")[1])
    assert answer == {"predictions": [61728395.5]}


@pytest.mark.slow
def test_an_installed_package_needs_no_mention_and_gives_the_same_run():
    expected = run_id()
    Path("site/mine-1.dist-info").mkdir(parents=True)
    Path("site/mine-1.dist-info/METADATA").write_text("Name: mine\nVersion: 1\n")
    Path("site/mine-1.dist-info/entry_points.txt").write_text("[icl_lab.plugins]\nmine = mine\n")
    Path("mine.py").rename("site/mine.py")
    edit("plugins: [mine.py]", "", "run.yaml")
    path = os.pathsep.join(["site", *sys.path])
    command = [sys.executable, "-m", "icl_lab", "train", "run.yaml", "--out", "model"]
    subprocess.run(command, check=True, env=os.environ | {"PYTHONPATH": path})
    assert Run.open(Path("model")).config.id == expected
