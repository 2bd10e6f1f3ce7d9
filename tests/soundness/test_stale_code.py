"""No edit to a plug-in serves the work of its earlier code."""

from pathlib import Path

import cloudpickle
import pytest
import torch

from icl_lab.errors import InputError
from icl_lab.plugins.loading import load_file, users_code
from icl_lab.plugins.plugin import Plugin
from icl_lab.plugins.registry import PREDICTOR, find
from icl_lab.plugins.sending import plugins_in_memory
from icl_lab.store.migrations.plugin_hashes import bytecode_hashes, first_hashes

HEAD = "import functools, math, threading, torch, icl_lab\nfrom torch import nn\n"
USE = "\n@icl_lab.predictor\ndef mine(x, y, queries):\n    return used(x)\n"
EDITS = {
    "a class listed again": (
        "ACTS = [nn.ReLU, nn.Tanh, nn.ReLU]\ndef used(x): return ACTS[2]()(x)",
        ("nn.ReLU]", "nn.Tanh]"),
    ),
    "a key into a shared dict": (
        "ALL = {'a': [1], 'b': [2]}\nONE = ALL['a']\ndef used(x): return len(ALL) * ONE[0]",
        ("ALL['a']", "ALL['b']"),
    ),
    "a function's attribute": ("def used(x): return used.by * x\nused.by = 1", ("= 1", "= 2")),
    "the order of arguments": (
        "def f(a, b): return a - b\ndef used(x): return f(a=x, b=1)",
        ("f(a, b): return a - b", "f(b, a): return b - a"),
    ),
    "a namesake in another library": ("used = math.sin", ("math.sin", "torch.sin")),
    "a table's method": ("used = {1: 2}.get", ("2", "3")),
    "a tensor's type": (
        "W = torch.ones(1).float()\ndef used(x): return W * x",
        ("float", "double"),
    ),
    "TorchScript": ("@torch.jit.script\ndef used(x):\n    return x + 1", ("+ 1", "+ 2")),
}
pytestmark = pytest.mark.filterwarnings("ignore:.*torch.jit")


def loaded(text):
    Path("mine.py").write_text(HEAD + text + USE)
    load_file(Path("mine.py"))
    return find(PREDICTOR, "mine")


@pytest.mark.parametrize("edit", EDITS)
def test_an_edit_changes_the_hash_even_with_no_file_to_read(icl, edit):
    """As in a notebook."""

    def hashed(text):
        return Plugin(PREDICTOR, "mine", loaded(text).function).code

    text, change = EDITS[edit]
    assert hashed(text) == hashed(f"# a comment\n{text}") != hashed(text.replace(*change))


def test_an_edit_that_only_the_source_shows_changes_the_hash(icl):
    text = "BY = 1\ndef used(x): return globals()['BY'] * x"
    assert loaded(text).code != loaded(text.replace("= 1", "= 2")).code


def test_a_module_that_is_imported_inside_a_function_counts(icl):
    Path("parts").mkdir()
    Path("parts/outer.py").write_text("from . import inner")
    Path("parts/inner.py").write_text("BY = 1")
    text = "def used(x):\n    from parts.outer import inner\n    return inner.BY * x"
    before = loaded(text).code
    Path("parts/inner.py").write_text("BY = 2")
    assert loaded(text).code != before


@pytest.mark.parametrize(
    "other",
    [
        "@icl_lab.analysis\ndef other(predictor, prompts): return 1",
        "@icl_lab.task\nclass other:\n    parameters = sample = lambda *_: 1",
        "import icl_lab as lab\n@lab.inputs\ndef square(generator, count, dim): return 1",
        "from icl_lab import inputs as of_x\n@of_x\ndef other(generator, count, dim): return 1",
    ],
)
def test_another_plugin_in_the_file_does_not_count(icl, other):
    text = "def used(x): return x.square()\n" + other
    assert loaded(text).code == loaded(text.replace(" 1", " 2")).code


def test_another_plugin_counts_where_it_is_mentioned(icl):
    text = "def used(x): return globals()['other'](0, 0)\n"
    text += "@icl_lab.analysis\ndef other(predictor, prompts): return 1"
    assert loaded(text).code != loaded(text.replace(" 1", " 2")).code


PORTABLE = """
import dataclasses
PICK = {"low": lambda row: min(row), "high": lambda row: max(row)}[("low", "high")[1]]

@dataclasses.dataclass(frozen=True)
class Scale:
    by: float = 2.0
    def __call__(self, x):
        return f"{self.by * x:.{3}f} {'é'!r}"

def used(x, scale=Scale()):
    return [scale(PICK(row)) for row in x if row]
"""


def test_the_hash_is_the_same_under_every_version_of_python(icl):
    """Python 3.11 and 3.13 both gave this one."""
    assert loaded(PORTABLE).code == {"predictor mine": "ce40f80be939"}


MLP = """
ACTS = [nn.ReLU, nn.Tanh, nn.ReLU]
@icl_lab.model
class mlp(nn.Module):
    def __init__(self, dim):
        super().__init__()
        self.net = nn.Sequential(*(m for a in ACTS for m in (nn.Linear(dim, dim), a())))
    def forward(self, xs, ys):
        return self.net(xs).sum(-1)
"""


@pytest.mark.parametrize("earlier_hash", [first_hashes, bytecode_hashes])
@pytest.mark.parametrize("is_study", [True, False])
def test_a_folder_of_an_earlier_release_is_kept_until_the_next_edit(
    run_study, icl, monkeypatch, is_study, earlier_hash
):
    def run():
        base = {"model": {"kind": "mlp"}, "train": {"steps": 2, "validation_contexts": 2}}
        if is_study:
            return run_study({"plugins": ["mine.py"], "base": base})
        Path("run.yaml").write_text(str(base | {"plugins": ["mine.py"]}))
        return icl("train", "run.yaml", "--out", "out")[::2]

    Path("mine.py").write_text(HEAD + MLP)
    with monkeypatch.context() as release:
        release.setattr(Plugin, "code", property(earlier_hash))
        assert run()[0] == 0
    for _ in range(2):
        code, messages = run()
        assert (code, "done:" in messages) == (0, False)
    Path("mine.py").write_text(HEAD + MLP.replace("nn.ReLU]", "nn.Tanh]"))
    code, messages = run()
    assert "done: train" in messages if is_study else (code, "model mlp" in messages) == (2, True)


@pytest.mark.parametrize(
    "text",
    [
        "@functools.cache\ndef by(n): return 1 + by(n - 1) if n else 0\nused = lambda x: by(2) * x",
        "class A:\n    @functools.cached_property\n    def by(self): return 2\n"
        "used = lambda x: A().by * x",
        "@torch.jit.script\ndef used(x):\n    return 2 * x",
    ],
)
def test_cached_and_scripted_helpers_reach_a_worker(icl, text):
    loaded(text)
    sent = cloudpickle.loads(plugins_in_memory())[PREDICTOR, "mine"].function
    assert sent(torch.tensor(3.0), None, None) == 6


def test_what_cannot_reach_a_worker_is_named(icl):
    loaded("LOCK = threading.Lock()\ndef used(x): return LOCK")
    with pytest.raises(InputError, match=r"mine\.py, line 5: the predictor mine cannot be sent"):
        plugins_in_memory()


def test_an_error_in_a_worker_points_at_the_users_line(icl):
    loaded("def used(x):\n    return [1 / n for n in range(2)]")
    sent = cloudpickle.loads(plugins_in_memory())[PREDICTOR, "mine"].function
    with pytest.raises(InputError, match=r"mine\.py, line 4: ZeroDivision"), users_code(sent):
        sent(0, 0, 0)


def test_a_module_that_a_function_has_imported_is_read_afresh(icl):
    text = "def used(x):\n    import late\n    return late.BY"
    for value in (1, 22):
        Path("late.py").write_text(f"BY = {value}")
        assert loaded(text).function(0, 0, 0) == value
