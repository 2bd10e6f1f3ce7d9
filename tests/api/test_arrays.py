"""Arrays as users have them give what plain lists of the same numbers give."""

import array

import numpy as np
import pandas as pd
import pytest
import torch

import icl_lab
from icl_lab.runs.run_file import read_run_file
from icl_lab.studies.study_file import read_study

X = np.array([[1.0, 2], [3, -1], [0, 4]])
Y = X @ [2, -3]
QUERIES, ANSWER = np.array([[5.0, 1]]), [7]
TABLE = pd.DataFrame(X, columns=["a", "b"], index=[10, 12, 11]).assign(y=Y)
POINTS = TABLE[["a", "b"]]


def answer(x, y, queries=QUERIES):
    return icl_lab.load("least_squares").predict(x, y, queries).predictions.tolist()


@pytest.mark.parametrize(
    "given",
    [
        (X[::-1], Y[::-1]),
        (X[:, ::-1], Y, QUERIES[:, ::-1]),
        (np.asfortranarray(X).astype(">f4"), np.broadcast_to(Y, Y.shape)),
        (np.ma.masked_invalid(X), array.array("i", Y.astype(int))),
        (POINTS, TABLE["y"]),
        (POINTS.convert_dtypes(), TABLE[["y"]]),
        (POINTS, TABLE["y"].reset_index(drop=True).astype("category")),
        (POINTS, Y, pd.DataFrame({"b": [1], "a": [5]})),
        (list(torch.tensor(X, requires_grad=True)), list(torch.tensor(Y).bfloat16())),
    ],
)
def test_any_array_of_the_same_numbers_gives_the_same_answer(given):
    assert answer(*given) == pytest.approx(ANSWER)


@pytest.mark.parametrize(
    ("given", "cause"),
    [
        ((np.ma.masked_less(X, 0), Y), "missing"),
        ((POINTS.convert_dtypes().mask(POINTS < 0), Y), "missing"),
        ((X + 1j, Y), "complex"),
        ((torch.tensor(X + 1j), Y), "complex"),
        ((POINTS.assign(a="2.000"), Y), "'2.000'"),
        ((X, pd.Series(pd.date_range("2020", periods=3))), "dates"),
        ((X, None), "no array"),
        ((POINTS, TABLE["y"].sort_index()), "same index in different orders"),
        ((POINTS, Y, TABLE[["a", "y"]]), "columns"),
    ],
)
def test_what_has_no_one_reading_is_refused(given, cause):
    with pytest.raises(icl_lab.InputError, match=cause):
        answer(*given)


def test_a_plugin_may_return_such_arrays_too():
    @icl_lab.predictor
    def last_column(x, y, queries):
        return pd.Series(queries.numpy()[::-1, -1], index=[7, 3])[::-1]

    @icl_lab.task
    class Countdown:
        vocabulary = 4

        def sequence(self, generator):
            return np.arange(4)[::-1]

    found = icl_lab.load("last_column", kind="regression").predict(X, Y, X[:2])
    assert found.predictions.tolist() == [2, -1]
    assert icl_lab.sample({"data": {"kind": "Countdown"}}, 1).targets.tolist() == [[2, 1, 0]]


def test_settings_may_be_arrays_and_numpy_numbers():
    given = {"train.batch_size": 2 ** np.arange(3, 5), "seed": range(2)}
    listed = {"train.batch_size": [8, 16], "seed": [0, 1]}
    assert read_study({"sweep": given}) == read_study({"sweep": listed})
    changed = read_run_file({}, {"data.weights": np.array([1, 3]), "seed": np.int64(4)})
    assert (changed.data.weights, changed.seed) == ((1, 3), 4)
