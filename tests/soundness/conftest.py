"""These tests are of wrong numbers that would look right. Their studies run in this process."""

from pathlib import Path

import pytest

from icl_lab.config.files import to_yaml
from icl_lab.config.overrides import assign
from icl_lab.errors import describe
from icl_lab.studies.executor import Local
from icl_lab.studies.jobs import jobs_left
from icl_lab.training.hardware import Hardware

BASE = {
    "data": {"families": ["LC"], "dim": 2, "points": 12},
    "model": {"width": 8, "layers": 1},
    "train": {"steps": 8, "batch_size": 4, "validations": 1, "validation_contexts": 4},
}
ACCURACY = {"kind": "accuracy", "contexts": 40, "queries": 10, "references": []}


def in_this_process(self, study, observer):
    failures = {}
    for job in filter(lambda job: job.is_ready(), jobs_left(study)):
        try:
            job.perform(Hardware("cpu", 1))
        except Exception as error:
            failures[job.label] = describe(error)
        observer.ended(job, failures.get(job.label, ""))
    return failures


@pytest.fixture
def run_study(icl, monkeypatch):
    """Runs a tiny study into `out`, with changes given by path, and draws no figures. It gives
    the exit code and the messages."""
    monkeypatch.setattr(Local, "execute", in_this_process)
    monkeypatch.setattr("icl_lab.runs.learning.CONTEXTS", 25)  # none of these models learns
    monkeypatch.setattr("icl_lab.report.write.render_figures", lambda *_: [])
    monkeypatch.setattr("icl_lab.report.rendering.render_figures", lambda *_: [])

    def run(changes=None, *flags):
        changes, keys = dict(changes or {}), {"base": BASE, "analyses": {"accuracy": ACCURACY}}
        for key in ("base", "analyses"):  # given whole, they replace the usual ones
            keys[key] = changes.pop(key, keys[key])
        Path("study.yaml").write_text(to_yaml(assign(keys, changes)), "utf-8")
        code, _, messages = icl("run", "study.yaml", "--out", "out", "--device", "cpu", *flags)
        return code, messages

    return run
