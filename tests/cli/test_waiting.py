"""The shortcuts that spare a user's time never change what a command says or writes."""

import shutil
import subprocess
import sys
import threading
from concurrent.futures import Future
from pathlib import Path

import matplotlib
import pytest

from icl_lab.config.files import to_yaml
from icl_lab.core.suites import SuiteSpec
from icl_lab.report import rendering, write
from icl_lab.store.status import INDEX, StudyIndex
from icl_lab.studies import prompt_cache
from icl_lab.studies.study import Study

ANALYSIS = {"kind": "accuracy", "contexts": 4, "queries": 4, "references": ["majority"]}
RUN = "run", "study.yaml", "--out", "out", "--threads", 1


@pytest.fixture
def first_output(icl, tiny_keys, blank_figures):
    Path("study.yaml").write_text(to_yaml({"base": tiny_keys, "analyses": [ANALYSIS]}))
    code, output, _ = icl(*RUN)
    assert code == 0
    return output


def test_a_report_is_drawn_again_only_after_a_change(icl, first_output, monkeypatch):
    drawn, draw = [], write.write_report
    monkeypatch.setattr(write, "write_report", lambda *given: drawn.append(1) or draw(*given))

    def is_drawn():
        drawn.clear()
        code, output, _ = icl(*RUN)
        assert (code, output) == (0, first_output)
        return bool(drawn)

    assert not is_drawn()
    Path("out/results.csv").write_text("edited\n")
    assert is_drawn()
    next(Path("out/figures").iterdir()).unlink()
    assert is_drawn()
    with matplotlib.rc_context({"font.size": 11}):
        assert is_drawn()
    Path("study.yaml").write_text(Path("study.yaml").read_text() + "title: Another\n")
    assert is_drawn()
    assert not is_drawn()


def test_status_needs_no_torch_and_says_what_the_plan_does(icl, first_output):
    script = "import sys; sys.modules['torch'] = None; from icl_lab.cli.app import main; main()"
    quick = subprocess.check_output([sys.executable, "-c", script, "status", "out"], text=True)
    assert "scored: 1 of 1" in quick.splitlines()[-2]  # though indexed before it was trained
    for damage in ("", "[]", "{}"):
        Path("out", INDEX).write_text(damage)
        assert icl("status", "out")[1] == quick


def test_the_scores_of_a_deleted_run_no_longer_count(icl, first_output):
    icl(*RUN)  # so that the index names them
    shutil.rmtree("out/runs")
    assert "of a run scored: 0 of 1" in icl("status", "out")[1]


def test_the_index_of_another_plan_is_not_used(first_output):
    assert StudyIndex.read(Path("out"))
    marker = Path("out/study.json")
    marker.write_text(marker.read_text().replace('"steps": 8', '"steps": 9'))
    assert StudyIndex.read(Path("out")) is None


@pytest.mark.parametrize("can_be_sent", [True, False])
def test_a_chart_that_no_helper_can_take_is_rendered_all_the_same(can_be_sent, monkeypatch):
    class Failing:
        def submit(self, *_):
            (future := Future()).set_exception(ImportError("a plug-in"))
            return future

    monkeypatch.setattr(rendering, "_render_chart", lambda chart, *_: [chart])
    chart = "a chart" if can_be_sent else threading.Lock()
    queue = rendering.ChartQueue(None, {}, Failing())
    queue.add("errors", [chart])
    assert queue.finish() == {"errors": [chart]}


@pytest.mark.slow
def test_a_helper_renders_the_same_report(icl, tiny_keys, monkeypatch):
    Path("study.yaml").write_text(to_yaml({"base": tiny_keys, "analyses": [ANALYSIS]}))
    icl(*RUN)
    monkeypatch.setattr(write, "EXPERIMENTS_FOR_A_HELPER", 1)
    monkeypatch.setattr("concurrent.futures.Future.cancel", lambda future: False)  # it takes all
    write.write_report(Study.open(Path("out")), cores=2, out=Path("helped"))
    assert Path("helped/report.html").read_bytes() == Path("out/report.html").read_bytes()


@pytest.mark.parametrize(("room", "kept"), [(1e6, 1), (100, 0)])
def test_cached_prompts_survive_a_reader_that_stops_or_writes(tiny, monkeypatch, room, kept):
    monkeypatch.setattr(prompt_cache, "MAX_BYTES", room)
    suite = next(tiny().data.suites(SuiteSpec("test", contexts=60, queries=2)))
    expected = [prompts.x.tolist() for prompts in suite.batches()]
    with prompt_cache.caching_prompts():
        cached = prompt_cache.with_cached_prompts(suite, "key")
        next(cached.batches())
        for _ in range(3):
            found = [(prompts.x.tolist(), prompts.x.zero_())[0] for prompts in cached.batches()]
            assert found == expected
        assert len(prompt_cache._kept.get().batches) == kept
