"""A user's analysis, predictor or run wins over a built-in one of its name."""

import pytest
import torch

import icl_lab
from icl_lab.analyses.kinds import analysis_kinds, parse_analysis
from icl_lab.analyses.own import OwnAnalysis
from icl_lab.analyses.references import reference_names
from icl_lab.core.suites import THE_THREE
from icl_lab.studies.study_file import read_study


def named(name, function):
    function.__name__ = name
    return function


def test_a_predictor_may_have_the_name_of_any_baseline():
    for name in set(reference_names()) - set(THE_THREE):
        icl_lab.predictor(named(name, lambda x, y, queries: 7 + 0 * queries[:, 0]))
        assert icl_lab.load(name).predict([[1]], [2.5], [[1]]).predictions.tolist() == [7]
    with pytest.raises(icl_lab.InputError, match="built in"):
        icl_lab.predictor(named("ceiling", lambda x, y, queries: queries[:, 0]))


def test_an_analysis_may_have_any_name():
    for name in analysis_kinds():
        icl_lab.analysis(named(name, lambda predictor, prompts: {}))
        assert isinstance(parse_analysis({"kind": name}), OwnAnalysis)


def test_one_name_never_stands_for_two_predictors_in_a_study():
    icl_lab.predictor(named("majority", lambda x, y, queries: 0 * queries[:, 0]))
    analyses = {"mine": {"kind": "accuracy", "references": ["majority"]}}
    assert read_study({"analyses": analyses})
    with pytest.raises(icl_lab.InputError, match="by default"):
        read_study({"analyses": analyses | {"usual": {"kind": "accuracy"}}})


@pytest.mark.usefixtures("blank_figures")
def test_a_users_own_wins_over_a_built_in(tiny_keys, tmp_path):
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
