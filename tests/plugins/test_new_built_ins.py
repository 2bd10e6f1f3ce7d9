"""One new file adds a built-in task, family or mixer, as docs/architecture.md says."""

import re
import sys
from importlib import import_module
from pathlib import Path

import pytest

import icl_lab
from icl_lab.models.stack import MIXERS
from icl_lab.runs.run import Run
from icl_lab.runs.task_kinds import TASKS
from icl_lab.tasks.regression.families import FAMILIES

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
MIXER = """
from torch import nn
from icl_lab.models.mixers.base import Mixer
from icl_lab.models.sites import Site

class Alone(Mixer):
    name, has_heads = "alone", False

    def __init__(self, width, heads):
        super().__init__()
        self.heads, self.mix = Site(), nn.Linear(width, width, False)

    def forward(self, h, structure):
        return structure.kept(self.join(h[:, None]))
"""


@pytest.fixture
def add_files(tmp_path, monkeypatch):
    """Put files into a package of the lab, for a registry that has not looked there yet."""
    added = []

    def forget(registry):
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


def test_the_task_on_the_page_trains_with_a_new_mixer(add_files, tiny_keys, tmp_path):
    blocks = re.findall(r"```python\n(.*?)```", PAGE.read_text("utf-8"), re.DOTALL)
    (task,) = (block for block in blocks if "class OffsetTask" in block)
    add_files(TASKS, "tasks", {"offset/__init__.py": "", "offset/task.py": task})
    add_files(MIXERS, "models.mixers", {"alone.py": MIXER})
    keys = tiny_keys | {"data": {"kind": "offset"}, "model": {"mixer": "alone", "layers": 1}}
    icl_lab.train(keys, tmp_path / "out", threads=1, quiet=True)
    run = Run.open(tmp_path / "out")
    assert set(run.final_metrics()["on"]) == {"training prompts", "offset"}
    assert run.shortfall()  # a mixer that moves nothing cannot learn in context
