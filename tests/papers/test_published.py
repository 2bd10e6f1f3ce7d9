import runpy
from pathlib import Path

import pandas as pd
import pytest

import icl_lab

RESULTS = Path(__file__).parents[2] / "results"


@pytest.mark.slow
@pytest.mark.parametrize("marker", sorted(RESULTS.rglob("study.json")), ids=lambda p: p.parent.name)
def test_a_published_study_gives_its_results_again(marker):
    stored, again = pd.read_csv(marker.with_name("results.csv")), icl_lab.Results(marker.parent)
    pd.testing.assert_frame_equal(again.table[["metric", "value"]], stored[["metric", "value"]])


@pytest.mark.slow
@pytest.mark.usefixtures("blank_figures")
def test_a_published_copy_has_the_results_and_the_weights_asked_for(tiny_keys, tmp_path):
    analysis = {"kind": "accuracy", "contexts": 5, "references": ["knn"]}
    study = {"base": tiny_keys, "runs": {"a": {}, "b": {"seed": 1}}, "analyses": [analysis]}
    original = icl_lab.run(study, tmp_path / "out", threads=1, quiet=True)
    runpy.run_path(str(RESULTS / "publish.py"))["publish"](
        original.folder, tmp_path / "copy", ["a"]
    )
    copy = icl_lab.Results(tmp_path / "copy")
    pd.testing.assert_series_equal(copy.table["value"], original.table["value"], rtol=1e-4)
    assert copy.load("a").sites
    with pytest.raises(icl_lab.InputError, match="missing"):
        copy.load("b")


@pytest.mark.parametrize(("kind", "answer"), [("strategies", "0.123"), ("error", "0.12346")])
def test_only_the_answers_of_strategies_keep_fewer_than_five_digits(tmp_path, kind, answer):
    scores = tmp_path / f"{kind}-0-v1.csv"
    scores.write_text("split,error,answer_0\nNone,0.1234567,0.1234567\n,inf,\n")
    rounded = runpy.run_path(str(RESULTS / "publish.py"))["rounded"](scores)
    assert rounded.splitlines()[1:] == [f"None,0.12346,{answer}", ",inf,"]
