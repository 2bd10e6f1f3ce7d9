"""Names that were free in the first release stay the user's, whatever has been built in since."""

import pytest
import torch

import icl_lab
from icl_lab.analyses.kinds import analysis_kinds
from icl_lab.analyses.references import reference_names
from icl_lab.plugins.reserved import RESERVED_ANALYSES, RESERVED_REFERENCES


def named(name, function):
    function.__name__ = name
    return function


def test_every_later_name_is_free():
    for name in set(analysis_kinds()) - set(RESERVED_ANALYSES):
        icl_lab.analysis(named(name, lambda predictor, prompts: {}))
    for name in set(reference_names()) - set(RESERVED_REFERENCES):
        icl_lab.predictor(named(name, lambda x, y, queries: 7 + 0 * queries[:, 0]))
        assert icl_lab.load(name).predict([[1]], [2.5], [[1]]).predictions.tolist() == [7]


@pytest.mark.usefixtures("blank_figures")
def test_a_users_own_wins_over_a_later_built_in(tiny_keys, tmp_path):
    @icl_lab.family(draw=lambda generator, dim: generator.normal(size=dim))
    def sparse_parity(w, x):
        return x @ w

    @icl_lab.analysis
    def task_vector(predictor, prompts):
        return {"three": torch.full((len(prompts.x),), 3.0)}

    base = tiny_keys | {"data": {"kind": "regression", "families": ["sparse_parity"]}}
    assert icl_lab.sample(base, 2).y.abs().unique().numel() > 1  # the built-in's labels are ±1
    analysis = {"kind": "task_vector", "contexts": 2, "references": []}
    study = {"base": base, "runs": {"gradient_descent": {}}, "analyses": [analysis]}
    icl_lab.run(study, tmp_path, threads=1, quiet=True)
    table = icl_lab.Results(tmp_path).table
    assert table[["predictor", "family", "value"]].values.tolist() == [
        ["gradient_descent", "sparse_parity", 3]
    ]
