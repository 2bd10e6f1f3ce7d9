import runpy
import shutil
import subprocess
from pathlib import Path

import pandas as pd
import pytest

import icl_lab
from icl_lab.studies.study import Study

ROOT = Path(__file__).parents[2]
RESULTS = ROOT / "results"


@pytest.mark.parametrize("marker", sorted(RESULTS.rglob("study.json")), ids=lambda p: p.parent.name)
def test_every_published_table_is_found_under_its_name(marker):
    """These models have no weights, so a change to a suite's or a reference's key would lose their
    scores for good. Give `store/migrations/score_names.py` the names that they had."""
    tables = Study.open(marker.parent).score_tables
    assert {table.path for table in tables} == set(marker.with_name("scores").iterdir())


@pytest.mark.slow
@pytest.mark.parametrize("marker", sorted(RESULTS.rglob("study.json")), ids=lambda p: p.parent.name)
def test_a_published_study_gives_its_results_and_verdicts_again(marker):
    stored, again = pd.read_csv(marker.with_name("results.csv.xz")), icl_lab.Results(marker.parent)
    columns = ["metric", "value", "ci_low", "ci_high"]
    pd.testing.assert_frame_equal(again.table[columns], stored[columns], rtol=1e-4)
    assert list(again.claims["verdict"]) == list(
        pd.read_csv(marker.with_name("claims.csv"))["verdict"]
    )


def test_the_list_of_verdicts_is_current_and_has_one_headline_for_each_claim():
    verdicts = runpy.run_path(str(ROOT / "scripts/verdicts.py"))["verdicts"]()
    assert (
        verdicts.to_csv(index=False, lineterminator="\n") == (RESULTS / "verdicts.csv").read_text()
    )
    headlines = verdicts.query("headline == 'true'")["claim"]
    assert len(headlines) == headlines.nunique() == 13


@pytest.fixture
def tracked():
    if not (ROOT / ".git").exists():
        pytest.skip("needs a git checkout")
    names = subprocess.check_output(["git", "ls-files", "-z"], cwd=ROOT, text=True).split("\0")
    return {ROOT / name for name in names if (ROOT / name).is_file()}


def test_the_tracked_tree_stays_under_40_megabytes(tracked):
    """It is what pip fetches from git."""
    assert sum(path.stat().st_size for path in tracked) < 40e6


def test_every_published_study_is_tracked(tracked):
    """A study that .gitignore hides would pass the other tests here, and be missing elsewhere."""
    assert set(RESULTS.rglob("report.html")) <= tracked


def assert_same_values(copy, original):
    """Each prompt's loss is published with three digits, and its accuracy with five."""
    assert list(copy["metric"]) == list(original["metric"])
    for metric, ours, theirs in zip(copy["metric"], copy["value"], original["value"], strict=True):
        tolerance = 5e-3 if metric == "log_loss" else 1e-4
        assert ours == pytest.approx(theirs, rel=tolerance, nan_ok=True), metric


@pytest.mark.usefixtures("blank_figures")
def test_a_published_copy_loses_the_distances_and_nothing_else(tmp_path):
    analysis = {"kind": "context_length", "contexts": 4, "lengths": [50], "references": ["ideal"]}
    study = {"trained": "trained:blended/vanilla", "analyses": [analysis]}
    before = icl_lab.run(study, tmp_path / "out", threads=1, quiet=True).table
    publish = runpy.run_path(str(ROOT / "scripts/publish.py"))["publish"]
    publish(tmp_path / "out", tmp_path / "copy", with_scores=True, with_weights=[])
    kept = before.query("metric != 'distance'")
    assert len(kept) < len(before)
    assert kept["value"].notna().all()
    assert_same_values(icl_lab.Results(tmp_path / "copy").table, kept)


@pytest.mark.slow
@pytest.mark.usefixtures("blank_figures")
def test_a_published_copy_has_what_was_asked_for(tiny_keys, tmp_path):
    analysis = {"kind": "accuracy", "contexts": 5, "references": ["knn"]}
    study = {"base": tiny_keys, "runs": {"a": {}, "b": {"seed": 1}}, "analyses": [analysis]}
    original = icl_lab.run(study, tmp_path / "out", threads=1, quiet=True)
    publish, target = runpy.run_path(str(ROOT / "scripts/publish.py"))["publish"], tmp_path / "copy"

    publish(original.folder, target, with_scores=True, with_weights=["a"])
    copy = icl_lab.Results(target)
    assert_same_values(copy.table, original.table)
    assert copy.load("a").sites
    with pytest.raises(icl_lab.InputError, match="missing"):
        copy.load("b")

    again = shutil.copytree(target, tmp_path / "again")
    values = icl_lab.run(study, again, threads=1, quiet=True).table["value"]
    pd.testing.assert_series_equal(values, copy.table["value"], rtol=1e-4)
    assert len(list(again.glob("runs/*/weights.safetensors"))) == 1, "nothing trained again"

    publish(target, target, with_scores=False, with_weights=[])
    assert {path.suffix for path in target.iterdir()} == {".csv", ".xz", ".html"}
    assert_same_values(pd.read_csv(target / "results.csv.xz"), original.table)
