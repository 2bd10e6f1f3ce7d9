"""A user's plug-in or run wins over a built-in one of its name."""

import numpy as np
import pytest
import torch

import icl_lab
from icl_lab.analyses.kinds import ANALYSES, parse_analysis
from icl_lab.analyses.plugin_analysis import PluginAnalysis
from icl_lab.analyses.references import reference_names
from icl_lab.core.suites import BAYES_REFERENCES
from icl_lab.plugins.registry import PLUGINS
from icl_lab.runs.run import Run
from icl_lab.studies.study_file import read_study


def named(name, function):
    function.__name__ = name
    return function


def test_a_predictor_may_have_the_name_of_any_baseline():
    for name in set(reference_names()) - set(BAYES_REFERENCES):
        icl_lab.predictor(named(name, lambda x, y, queries: 7 + 0 * queries[:, 0]))
        assert icl_lab.load(name).predict([[1]], [2.5], [[1]]).predictions.tolist() == [7]
    with pytest.raises(icl_lab.InputError, match="rename"):
        icl_lab.predictor(named("ceiling", lambda x, y, queries: queries[:, 0]))


def test_an_analysis_may_have_any_name():
    for name in ANALYSES.built_ins:
        icl_lab.analysis(named(name, lambda predictor, prompts: {}))
        assert isinstance(parse_analysis({"kind": name}), PluginAnalysis)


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


class Sevens:
    def parameters(self, generator):
        return generator.normal(size=1)

    def sample(self, generator, parameters, points):
        return generator.normal(size=(points, 2)), np.full(points, 7.0)


class Scaled(torch.nn.Module):
    def __init__(self, *sizes):
        super().__init__()
        self.gain = torch.nn.Parameter(torch.ones(1))

    def forward(self, tokens, labels=None):
        return self.gain * (tokens if labels is None else tokens[..., 0])


def subclass(name, cls):
    return type(name, (cls,), {})


def test_a_task_and_inputs_may_have_built_in_names(tiny_keys, tmp_path):
    icl_lab.inputs(named("uniform", lambda generator, count, dim: np.full((count, dim), 9.0)))
    assert icl_lab.sample({"data": {"inputs": "uniform"}}, 2).x.unique().tolist() == [9]
    icl_lab.task(subclass("regression", Sevens))
    assert icl_lab.sample({"data": {"kind": "regression"}}, 2).y.unique().tolist() == [7]
    keys = tiny_keys | {"data": {"kind": "regression"}}
    icl_lab.train(keys, tmp_path, threads=1, quiet=True)
    PLUGINS.clear()
    assert Run.open(tmp_path).config.data.dim == 2


def test_a_family_takes_over_nothing_from_the_built_in_of_its_name(tiny):
    draw = icl_lab.family(draw=lambda generator, dim: generator.normal(size=dim))
    draw(named("sparse", lambda w, x: 3 + 0 * x[:, 0]))
    task = tiny({"data": {"kind": "regression", "families": ["sparse"], "dim": 2}}).data
    assert task.mean_square("sparse") == 2  # which lab code means by a plain name
    assert task.mean_square(task.families[0]) == 9
    assert not task.references()["ideal"].exists


@pytest.mark.parametrize(
    ("role", "key", "name"), [("mixer", "mixer", "gru"), ("model", "kind", "tuned")]
)
def test_a_stored_name_keeps_its_meaning_whatever_is_loaded(tiny_keys, tmp_path, role, key, name):
    def weights_of(folder):
        return set(Run.open(tmp_path / folder).predictor().network.state_dict())

    keys = tiny_keys | {"model": {key: name}}
    icl_lab.train(keys, tmp_path / "built-in", threads=1, quiet=True)
    before = weights_of("built-in")
    getattr(icl_lab, role)(subclass(name, Scaled))
    icl_lab.train(keys, tmp_path / "users", threads=1, quiet=True)
    assert weights_of("built-in") == before
    assert any(weight.endswith(".gain") for weight in weights_of("users") - before)
    PLUGINS.clear()
    assert Run.open(tmp_path / "users").final_metrics()["value"].notna().all()
    with pytest.raises(icl_lab.InputError, match="is a plug-in"):
        weights_of("users")


def test_one_name_never_stands_for_two_families_in_an_experiment():
    draw = icl_lab.family(draw=lambda generator, dim: generator.normal(size=dim))
    draw(named("LC", lambda w, x: x[:, 0] * w[0]))
    runs = {"by_default": {}, "written": {"data": {"families": ["LC"]}}}
    with pytest.raises(icl_lab.InputError, match="rename yours"):
        read_study({"runs": runs, "analyses": [{"kind": "accuracy"}]})


@pytest.mark.parametrize("is_users_at_first", [True, False])
def test_a_name_that_is_copied_from_a_folder_never_changes_its_meaning(
    tiny_keys, tmp_path, is_users_at_first
):
    def load_plugin():
        icl_lab.inputs(named("uniform", lambda generator, *shape: generator.normal(size=shape)))

    if is_users_at_first:
        load_plugin()
    icl_lab.train(tiny_keys | {"data": {"inputs": "uniform"}}, tmp_path, threads=1, quiet=True)
    PLUGINS.clear()
    if not is_users_at_first:
        load_plugin()
    for run in (tmp_path, {"train": {"start_from": str(tmp_path)}}):
        with pytest.raises(icl_lab.InputError, match=r"inputs '?uniform"):
            icl_lab.sample(run, 2)
