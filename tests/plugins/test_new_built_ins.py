"""One new file adds a built-in task, family, mixer or analysis, as docs/architecture.md says."""

import re
import sys
from importlib import import_module
from pathlib import Path

import pandas as pd
import pytest
import torch

import icl_lab
from icl_lab.analyses.kinds import ANALYSES, _built_in_analyses
from icl_lab.models.mixers.base import Causal
from icl_lab.models.stack import MIXERS
from icl_lab.report.drawing import charts_of
from icl_lab.report.findings import Findings
from icl_lab.runs.task_kinds import TASKS
from icl_lab.studies.evaluation import Evaluation
from icl_lab.studies.jobs import jobs_left
from icl_lab.studies.last_checks import check_work_left
from icl_lab.studies.results import measure
from icl_lab.studies.study import Study, StudyFolder
from icl_lab.studies.study_file import read_study
from icl_lab.tasks.regression.families import FAMILIES
from icl_lab.training.hardware import Hardware

PAGE = Path(__file__).parents[2] / "docs/architecture.md"
FAMILY = """
from icl_lab.points.family import Family

class Constant(Family):
    name = "constant"

    def parameter_count(self, dim):
        return 1

    def margin(self, parameters, x):
        return parameters.repeat(1, 1, x.shape[1])
"""


def on_the_page(name):
    """Return the example that defines the class of this name."""
    blocks = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    (block,) = (block for block in blocks if f"class {name}(" in block)
    return block


@pytest.fixture
def add_files(tmp_path, monkeypatch):
    """Put files into a package of the lab, for a registry that has not looked there yet."""
    added = []

    def forget(registry):
        _built_in_analyses.cache_clear()
        for cached in ("built_ins", "_spellings"):
            vars(registry).pop(cached, None)

    def add(registry, package, files):
        for name, text in files.items():
            (path := tmp_path / package / name).parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, "utf-8")
        module = import_module(f"icl_lab.{package}")
        folders = [*module.__path__, str(tmp_path / package)]
        monkeypatch.setattr(module, "__path__", folders)
        monkeypatch.setattr(module.__spec__, "submodule_search_locations", folders)
        forget(registry)
        added.append(registry)

    yield add
    for registry in added:
        forget(registry)
    for name, module in list(sys.modules.items()):
        if name.startswith("icl_lab.") and str(tmp_path) in str(module.__file__):
            del sys.modules[name]


def test_a_new_family_is_drawn_from(add_files):
    add_files(FAMILIES, "tasks.regression", {"constant.py": FAMILY})
    prompts = icl_lab.sample({"data": {"kind": "regression", "families": ["Constant"]}}, 4)
    assert (prompts.y == prompts.parameters).all()


def test_the_examples_on_the_page_make_a_study(add_files, tiny_keys, tmp_path):
    task = on_the_page("OffsetTask")
    add_files(TASKS, "tasks", {"offset/__init__.py": "", "offset/task.py": task})
    add_files(MIXERS, "models.mixers", {"ema.py": on_the_page("MovingAverage")})
    add_files(ANALYSES, "analyses", {"reversal.py": on_the_page("Reversal")})

    @icl_lab.predictor
    def first(x, y, queries):
        return y[0].expand(len(queries))

    @icl_lab.predictor
    def last(x, y, queries):
        return y[-1].expand(len(queries))

    model = {"mixer": "ema", "width": 8, "layers": 1}
    analysis = {"kind": "reversal", "contexts": 5, "queries": 3, "references": ["first", "last"]}
    base = tiny_keys | {"data": {"kind": "offset"}, "model": model}
    study = Study(read_study({"base": base, "analyses": [analysis]}), StudyFolder(tmp_path / "out"))
    check_work_left(study)
    study.save_plan()
    for job in jobs_left(study):  # in this process, since a worker would lack the new files
        job.perform(Hardware("cpu", 1))

    (chart,) = charts_of(Findings(study), "reversal")
    assert [panel.title for panel in chart.panels] == ["offset, drawn", "offset, reversed"]
    results = measure(study)
    errors = results.pivot(index="predictor", columns="order", values="value")
    assert set(results["n"]) == {5}
    assert errors.loc["first", "reversed"] == errors.loc["last", "drawn"]
    assert errors.loc["first", "reversed"] != errors.loc["first", "drawn"]
    assert errors.loc["base"].notna().all()


def test_the_mixer_on_the_page_averages_each_query_with_its_context_alone(add_files):
    add_files(MIXERS, "models.mixers", {"ema.py": on_the_page("MovingAverage")})
    torch.manual_seed(0)
    mixer, h = MIXERS["ema"](4, 1), torch.randn(2, 5, 4)
    found = mixer(h, Causal(queries=2))
    for token, seen in enumerate([[0], [0, 1], [0, 1, 2], [0, 1, 2, 3], [0, 1, 2, 4]]):
        weights = (-mixer.log_rate.exp()).exp() ** torch.arange(len(seen)).flip(0)
        torch.testing.assert_close(found[:, token], mixer.mix(weights @ h[:, seen] / weights.sum()))


def test_suites_that_the_results_would_not_tell_apart_are_refused(add_files, tiny_keys):
    forgetful = on_the_page("Reversal").replace('.conditions, "order")', ".conditions,)")
    add_files(ANALYSES, "analyses", {"reversal.py": forgetful})
    with pytest.raises(icl_lab.InputError, match=r"'order'.*Reversal\.conditions"):
        read_study({"base": tiny_keys, "analyses": [{"kind": "reversal"}]})


def test_a_context_that_is_scored_twice_is_not_averaged(add_files, tiny):
    add_files(ANALYSES, "analyses", {"reversal.py": on_the_page("Reversal")})
    analysis, task = ANALYSES["reversal"](contexts=5, queries=3), tiny().data
    scores = Evaluation(analysis, task).score_with(task.references()[task.null])
    assert {row["n"] for row in analysis.summarise(scores, task)} == {5}
    with pytest.raises(icl_lab.InputError, match=r"twice.*Reversal\.conditions"):
        list(analysis.summarise(pd.concat([scores, scores]), task))
