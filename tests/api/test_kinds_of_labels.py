"""A predictor that takes several kinds of prompt never averages class numbers."""

import json
from pathlib import Path

import pytest

import icl_lab

# Three points of class 4 and two of class 0 lie around the query. Their mean would be a class too.
X, Y, QUERY = [[-0.1], [0.0], [0.1], [0.15], [0.2]], [4, 4, 0, 4, 0], [[-0.06]]


@pytest.mark.parametrize("name", ["knn", "tree"])
@pytest.mark.parametrize("labels", [Y, [1, 1, -1, 1, -1], [2.0, 2.0, 1.0, 2.0, 1.0]])
def test_whole_labels_need_their_kind(name, labels):
    with pytest.raises(icl_lab.InputError, match=r"classes or real numbers.*--kind"):
        icl_lab.load(name).predict(X, labels, QUERY)


@pytest.mark.parametrize("kind", ["classes=5", "five.yaml"])
@pytest.mark.parametrize("name", ["knn", "tree", "majority", "logistic"])
def test_many_classes_are_answered_once_their_number_is_given(icl, name, kind):
    Path("five.yaml").write_text("data: {families: [LC], classes: 5, dim: 1}")
    Path("p.jsonl").write_text(json.dumps({"x": X, "y": Y, "queries": QUERY}))
    code, output, messages = icl("predict", name, "p.jsonl")
    assert (code, output, "--kind classes=N" in messages) == (2, "", True)
    answer = json.loads(icl("predict", name, "p.jsonl", "--kind", kind)[1])
    assert (answer["predictions"], len(answer["probabilities"][0])) == ([4], 5)


def test_real_labels_are_averaged():
    told = icl_lab.load("knn", kind="regression").predict(X, Y, QUERY)
    assert told.predictions.item() == pytest.approx(8 / 3)
    assert icl_lab.load("knn").predict(X, [4, 4.5, 0.5, 4, 0], QUERY).predictions.item() == 3


def test_a_regressor_is_refused_for_classes():
    with pytest.raises(icl_lab.InputError, match="least_squares does not answer"):
        icl_lab.load("least_squares", kind="classes=5")
