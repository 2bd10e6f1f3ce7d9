import gc
import html
import json
import multiprocessing
import os
import re
import shutil
import subprocess
import sys
from itertools import pairwise
from pathlib import Path

import pytest
import torch
from hypothesis import settings
from matplotlib.figure import Figure
from matplotlib.layout_engine import ConstrainedLayoutEngine

from icl_lab.cli.app import main
from icl_lab.config.overrides import assign
from icl_lab.core.answers import Answers
from icl_lab.plugins.registry import PLUGINS
from icl_lab.runs.run_file import parse_run

settings.register_profile("quick", max_examples=50, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")
gc.set_threshold(50_000)  # with torch loaded, the default takes a tenth of the time

TINY = {
    "data": {"points": 12},
    "model": {"width": 16, "layers": 2},
    "train": {"steps": 8, "batch_size": 8, "validations": 2, "validation_contexts": 4},
}


SLOW_FIXTURES = {"smoke", "arithmetic_smoke", "in_browser", "slurm"}
GET_CONTEXT = multiprocessing.get_context


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    """Tests that share a costly fixture go to the same process, so that it is made once."""
    for item in items:
        if SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker(pytest.mark.slow)
        needs_smoke = {"smoke", "arithmetic_smoke"} & set(item.fixturenames)
        item.add_marker(pytest.mark.xdist_group("smoke" if needs_smoke else item.path.stem))


@pytest.fixture(autouse=True, scope="session")
def _workers_start_with_torch_loaded():
    """A study's workers fork from one server, where each would spend seconds on imports.

    They share no state with the test, as with `spawn`, which commands in a subprocess still use.
    """
    with pytest.MonkeyPatch.context() as patch:
        if sys.platform == "linux":
            server = multiprocessing.get_context("forkserver")
            slow_imports = ["icl_lab.api", "torch._dynamo", "sklearn.ensemble"]
            server.set_forkserver_preload([*slow_imports, "without_fsync"])
            patch.setenv("PYTHONPATH", str(Path(__file__).with_name("preload")), prepend=os.pathsep)
            patch.setattr(multiprocessing, "get_context", lambda method=None: server)
        yield


@pytest.fixture(autouse=True, scope="session")
def _nothing_waits_for_the_disk():
    """A flush only matters if the power fails, and a tiny study would wait for dozens."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(os, "fsync", lambda _descriptor: None)
        yield


@pytest.fixture
def spawned_workers(monkeypatch):
    """Workers start as they do for a user, for a test of that start itself."""
    monkeypatch.setattr(multiprocessing, "get_context", GET_CONTEXT)


@pytest.fixture(autouse=True)
def _threads_are_put_back():
    """Training takes every core by default, and torch would keep them for all later tests."""
    threads = torch.get_num_threads()
    yield
    torch.set_num_threads(threads)


@pytest.fixture
def blank_figures(monkeypatch):
    """Figures are built, but neither laid out nor rendered, which is most of a report's time."""
    monkeypatch.setattr(ConstrainedLayoutEngine, "execute", lambda engine, figure: None)
    monkeypatch.setattr(Figure, "get_tightbbox", lambda figure: figure.bbox_inches)
    monkeypatch.setattr(Figure, "savefig", lambda figure, file, **keys: None)


@pytest.fixture(autouse=True)
def _no_plugin_outlives_its_test(monkeypatch):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    yield
    PLUGINS.clear()


@pytest.fixture(scope="session")
def tiny_keys():
    return TINY


@pytest.fixture(scope="session")
def tiny():
    """Makes the config of a run that trains in a moment, with changes given by path."""
    return lambda changes=None: parse_run(assign(TINY, changes or {}))


@pytest.fixture(scope="session")
def tiny_sums():
    """Makes the config of a tiny run of arithmetic, trained on a ≠ 5 and tested on a = 5."""
    data = {
        "kind": "arithmetic",
        "digits": 2,
        "shots": 2,
        "coefficients": [[0, 1, 2, 3, 4, 6, 7, 8, 9], list(range(10))],
        "test": {"coefficients": [[5], list(range(10))]},
    }
    keys = TINY | {"data": data}

    def make(changes=None):
        is_pretrained = (changes or {}).get("model.kind") == "hf"
        return parse_run(assign(keys | {"model": {}} if is_pretrained else keys, changes or {}))

    return make


@pytest.fixture(scope="session")
def lively():
    """Makes a network with random weights throughout: a new tuned one ignores its context."""

    def make(config):
        network, generator = config.new_network(), torch.Generator().manual_seed(0)
        for weight in network.parameters():
            weight.data = 0.3 * torch.randn(weight.shape, generator=generator)
        return network

    return make


@pytest.fixture(scope="session")
def predictor_of():
    """Makes a predictor from a function of (x, y, queries) to logits."""

    class FromFunction:
        def __init__(self, function):
            self.predict = lambda *prompt: Answers.from_logits(function(*prompt))

    return FromFunction


@pytest.fixture
def icl(monkeypatch, capsys, tmp_path):
    """Runs the command in this process, in a new folder: its exit code, output and messages.
    After the messages come the jobs that it has logged as done."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)  # typer replaces it

    def jobs_done(arguments):
        logs = [Path(str(out), "log.txt") for flag, out in pairwise(arguments) if flag == "--out"]
        text = "".join(log.read_text("utf-8") for log in logs if log.is_file())
        return re.findall(r"done: .*\n", text)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["icl", *map(str, arguments)])
        earlier = len(jobs_done(arguments))
        with pytest.raises(SystemExit) as stop:
            main()
        output, messages = capsys.readouterr()
        return stop.value.code, output, messages + "".join(jobs_done(arguments)[earlier:])

    return run


@pytest.fixture(scope="session")
def byt5(tmp_path_factory):
    """As ByT5: an untied output layer, gated GELU, a deeper encoder, heads not d_model / heads."""
    import transformers

    folder = tmp_path_factory.mktemp("byt5")
    shape = {"d_model": 32, "d_kv": 12, "d_ff": 64, "num_heads": 2, "num_layers": 2}
    config = transformers.T5Config(
        vocab_size=384,
        num_decoder_layers=1,
        feed_forward_proj="gated-gelu",
        tie_word_embeddings=False,
        decoder_start_token_id=0,
        **shape,
    )
    torch.manual_seed(0)
    model = transformers.T5ForConditionalGeneration(config)
    model.lm_head.weight = torch.nn.Parameter(0.2 * torch.randn(384, 32))
    model.save_pretrained(folder)
    transformers.ByT5Tokenizer().save_pretrained(folder)
    return {"model.kind": "hf", "model.name": str(folder)}


# Loads the report in a frame, and writes what the browser made of it into its own page.
PROBE = """<pre></pre><iframe src="URL" style="width: WIDTHpx" onload="
  const page = this.contentDocument, all = (query) => [...page.querySelectorAll(query)];
  document.querySelector('pre').textContent = JSON.stringify({
    images: all('img').map((image) => image.naturalWidth),
    addresses: all('[src], [href]').map((e) => (e.src || e.getAttribute('href')).slice(0, 30)),
    ids: all('[id]').map((element) => '#' + element.id),
    overflow: page.documentElement.scrollWidth - page.documentElement.clientWidth,
    scripts: all('script').length,
    published: all('.numbers .published').length,
    text: page.body.innerText,
  })"></iframe>"""


@pytest.fixture
def in_browser(tmp_path):
    chromium = shutil.which("chromium")
    if not chromium and not os.environ.get("CI"):
        pytest.skip("needs chromium")

    def look(report, width=1200):
        probe = tmp_path / "probe.html"
        probe.write_text(
            PROBE.replace("URL", report.resolve().as_uri()).replace("WIDTH", str(width))
        )
        flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
        flags += " disable-component-update disable-sync allow-file-access-from-files dump-dom"
        flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
        command = [chromium, *(f"--{flag}" for flag in flags.split())]
        command += [f"--user-data-dir={tmp_path / 'profile'}", probe.as_uri()]
        page = subprocess.run(
            command, capture_output=True, text=True, check=True, timeout=120
        ).stdout
        return json.loads(html.unescape(re.search("<pre>(.*?)</pre>", page, re.DOTALL)[1]))

    return look


def _smoke(paper, tmp_path_factory):
    out = tmp_path_factory.mktemp("smoke") / paper
    command = ["reproduce", paper, "--profile", "smoke", "--device", "cpu", "--out", out]
    subprocess.run([sys.executable, "-W", "error", "-m", "icl_lab", *command], check=True)
    return out


@pytest.fixture(scope="session")
def smoke(tmp_path_factory):
    """The folder of the blended paper's smoke profile. Tests only read it."""
    return _smoke("blended", tmp_path_factory)


@pytest.fixture(scope="session")
def arithmetic_smoke(tmp_path_factory):
    return _smoke("arithmetic", tmp_path_factory)
