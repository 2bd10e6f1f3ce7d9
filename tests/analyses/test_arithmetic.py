import json
from dataclasses import dataclass

import pandas as pd
import pytest
import torch

from icl_lab.analyses.kinds import parse_analysis
from icl_lab.analyses.probe import fit_probe
from icl_lab.data.prompts import Answers
from icl_lab.errors import InputError
from icl_lab.models.predictor import ModelPredictor
from icl_lab.references.enumeration import Enumeration


def results(predictor, data, **keys):
    analysis = parse_analysis(keys)
    return pd.DataFrame(analysis.summarise(analysis.score(predictor, data)))


def test_a_predictor_that_knows_only_the_training_tasks_fails_only_the_test(tiny_sums):
    data = tiny_sums({"data.shots": 8}).data
    found = results(Enumeration(data, data), data, kind="exact_match", contexts=150)
    assert found.set_index(["split", "metric"])["value"].to_dict() == {
        ("validation", "accuracy"): 1,
        ("validation", "ceiling"): 1,
        ("test", "accuracy"): 0,
        ("test", "ceiling"): 1,
    }
    assert set(found["n"]) == {150}


def test_no_answer_is_a_wrong_answer(tiny_sums):
    class Silent:
        def predict(self, x, y, queries):
            return Answers(torch.full(queries.shape[:2], torch.nan))

    found = results(Silent(), tiny_sums().data, kind="exact_match", contexts=20)
    assert found.query("metric == 'accuracy'")[["value", "n"]].values.tolist() == [[0, 20]] * 2


def test_the_map_marks_the_held_out_tasks_and_scores_each_on_its_own_prompts(tiny_sums):
    data = tiny_sums({"data.shots": 8}).data
    found = results(Enumeration(data, data), data, kind="task_map", contexts=3)
    assert len(found) == 100
    for row in found.itertuples():
        expected = ("held out", 0) if json.loads(row.task)[0] == 5 else ("trained", 1)
        assert (row.split, row.value) == expected


@pytest.mark.parametrize("kind", ["exact_match", "task_map", "probe"])
def test_other_test_tasks_are_other_scores_of_the_same_run(tiny_sums, kind):
    first, second = tiny_sums(), tiny_sums({"data.test.coefficients": [[10], [1]]})
    analysis = parse_analysis({"kind": kind})
    assert first.id == second.id
    assert analysis.key(first) != analysis.key(second)


def test_an_analysis_refuses_a_held_out_test_that_was_trained_on(tiny_sums):
    analysis = parse_analysis({"kind": "exact_match", "over": {"tasks": [[4, 4]]}})
    with pytest.raises(InputError, match="overlaps"):
        analysis.check({"model": tiny_sums()})


def test_the_probe_reads_the_task_only_where_it_was_planted(tiny_sums):
    data = tiny_sums().data

    @dataclass(frozen=True)
    class Planted(ModelPredictor):
        def states(self, x, y, query):
            units = torch.eye(2).long().expand(len(x), 2, 2)
            task = Enumeration(data, analysis.over).predict(x, y, units).predictions.float()
            noise = torch.randn(len(x), 3, 2, generator=generator)
            return {"eos": torch.cat([noise[:, :2], task[:, None]], 1), "mean": noise}

    generator = torch.Generator().manual_seed(0)
    keys = {"layers": [], "states": ["EOS", "mean"], "over": {"coefficients": [[1, 5], [2, 7]]}}
    analysis = parse_analysis({"kind": "probe", "contexts": 2000} | keys)
    found = pd.DataFrame(analysis.summarise(analysis.score(Planted(None), data)))
    values = found.set_index(["state", "layer"])["value"].to_dict()
    assert values.pop(("eos", 2)) == 1
    assert list(values.values()) == pytest.approx([0.25] * 5, abs=0.1)
    assert set(found["n"]) == {200}


def test_the_probe_is_scored_on_prompts_that_it_was_not_fitted_on():
    scores = fit_probe(10 * torch.eye(400), [str(row % 2) for row in range(400)])
    assert (scores["read"] == scores["task"]).mean() == 0.5


def test_a_layer_that_the_model_lacks_is_refused(tiny_sums):
    with pytest.raises(InputError, match="layers has 3, but the model has 2"):
        parse_analysis({"kind": "probe", "layers": [3]}).check_model(tiny_sums())
