"""`--seeds auto`, on models that train in a moment."""

import re
from unittest import mock

import pytest
import yaml

import icl_lab
from icl_lab.runs.run import Run
from icl_lab.studies import outdated, summaries
from icl_lab.studies.study import Study

pytestmark = pytest.mark.usefixtures("blank_figures")


@pytest.fixture
def study(tiny_keys, monkeypatch):
    """No sample decides `open`, whose bar is the truth. The first look decides `clear`."""
    monkeypatch.setattr(Run, "shortfall", lambda run: "")  # these models learn nothing
    same = {"of": {"predictor": "a"}, "minus": {"predictor": "a"}, "above": 0}
    claims = {"open": same, "clear": {"of": {"predictor": "b"}, "above": -1}}
    return {
        "base": tiny_keys | {"train": tiny_keys["train"] | {"steps": 1, "validations": 1}},
        "runs": {"a": {}, "b": {"data": {"regime": "blended"}}, "c": {"data": {"regime": "noisy"}}},
        "analyses": [{"kind": "accuracy", "families": ["LC"], "contexts": 20, "references": []}],
        "claims": {
            name: {"where": {"metric": "accuracy"}, "tests": {"it": test}}
            for name, test in claims.items()
        },
    }


def runs_to_train(icl, *flags):
    """The least and the most, as a dry run gives them."""
    code, output, messages = icl("run", "study.yaml", "--seeds", "auto", "--dry-run", *flags)
    assert code == 0, messages
    return list(map(int, re.findall(r"(\d+) runs to train", output)))


@pytest.mark.slow
def test_seeds_go_to_open_claims_alone_and_the_study_resumes(study, icl, tmp_path, monkeypatch):
    (tmp_path / "study.yaml").write_text(yaml.safe_dump(study))
    assert runs_to_train(icl) == [3 + 3 + 1, 12 + 12 + 1]

    with monkeypatch.context() as patch:  # cut short after the first look
        patch.setattr("icl_lab.api.work.with_next_look", lambda *_: None)
        first = icl_lab.run(study, "out", seeds="auto", threads=1, quiet=True)
    assert first.claims["seeds_wanted"].tolist() == [6, 0]
    assert runs_to_train(icl, "--out", "out") == [3, 9]
    before = {path: path.stat().st_mtime_ns for path in tmp_path.glob("out/runs/*/weights.*")}

    with (
        mock.patch.object(outdated, "what_changed", wraps=outdated.what_changed) as checked,
        mock.patch.object(summaries, "summarise", wraps=summaries.summarise) as summarised,
    ):
        results = icl_lab.run(study, "out", seeds="auto", threads=1, quiet=True)
    # Over three looks and the report, each stored model and each table is gone through once.
    assert (checked.call_count, summarised.call_count) == (7, 16)
    assert dict(results.table.groupby("predictor")["seed"].nunique()) == {"a": 12, "b": 3, "c": 1}
    assert results.claims[["verdict", "seeds", "seeds_wanted"]].values.tolist() == [
        ["inconclusive", 12, 0],
        ["supported", 3, 0],
    ]
    assert before == {path: path.stat().st_mtime_ns for path in before}
    assert len(Study.open(tmp_path / "out").plan.models) == 16
    assert runs_to_train(icl, "--out", "out") == [0, 0]


@pytest.mark.parametrize(
    ("changes", "seeds", "cause"),
    [
        ({"claims": {}}, "auto", "there are none"),
        ({"repeat": ["c"]}, "auto", "no claim rests"),
        ({}, "many", "`auto` or a whole number"),
    ],
)
def test_seeds_that_cannot_be_added_are_refused(study, tmp_path, changes, seeds, cause):
    with pytest.raises(icl_lab.InputError, match=cause):
        icl_lab.run(study | changes, tmp_path / "out", seeds=seeds)
    assert not (tmp_path / "out").exists()
