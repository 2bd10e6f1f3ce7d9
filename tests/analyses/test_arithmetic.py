import json
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
import torch

from icl_lab.analyses.kinds import for_task, parse_analysis
from icl_lab.core.answers import Answers
from icl_lab.errors import InputError
from icl_lab.models.predictor import ModelPredictor
from icl_lab.studies.evaluation import Evaluation
from icl_lab.studies.references import references_of
from icl_lab.tasks.arithmetic.analyses.probe import best_layers, read_out
from icl_lab.tasks.arithmetic.references import Enumeration


def results(predictor, data, **keys):
    analysis = parse_analysis(keys)
    return pd.DataFrame(analysis.summarise(Evaluation(analysis, data).score_with(predictor), data))


@pytest.mark.parametrize(("name", "on_test"), [("ceiling", 1), ("ideal", 0)])
def test_the_ideal_learner_knows_only_the_training_tasks(tiny_sums, name, on_test):
    config = tiny_sums({"data.shots": 8})
    analysis = parse_analysis({"kind": "exact_match", "contexts": 150, "references": name})
    ((reference, test),) = references_of(Evaluation.of(analysis, config), config)
    scores = test.score(reference)
    found = pd.DataFrame(analysis.summarise(scores, config.data))
    assert found["value"].tolist() == [1, on_test, on_test]
    assert found["split"].tolist() == ["validation", "test", "familiar test"]
    assert set(found["n"]) == {150}


def test_the_familiar_test_leaves_out_tasks_whose_b_is_new_too(tiny_sums):
    data = tiny_sums({"data.coefficients": [[0, 1], [0, 1]], "data.shots": 8}).data
    analysis = parse_analysis({"kind": "exact_match", "contexts": 200})
    scores = Evaluation(analysis, data).score_with(Enumeration(data, data))
    assert (
        list(analysis.summarise(scores, data))[-1]["n"]
        == scores["task"].isin(["[5, 0]", "[5, 1]"]).sum()
    )


def test_no_answer_is_a_wrong_answer(tiny_sums):
    class Silent:
        def predict(self, x, y, queries):
            return Answers(torch.full(queries.shape[:2], torch.nan))

    found = results(Silent(), tiny_sums().data, kind="exact_match", contexts=20)
    assert found.query("metric == 'accuracy'")[["value", "n"]].values.tolist() == [[0, 20]] * 3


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
    analysis = for_task(parse_analysis({"kind": kind}), first.data)
    assert first.id == second.id
    assert Evaluation.of(analysis, first).key != Evaluation.of(analysis, second).key


def test_an_analysis_refuses_a_held_out_test_that_was_trained_on(tiny_sums):
    analysis = parse_analysis({"kind": "exact_match", "over": {"tasks": [[4, 4]]}})
    with pytest.raises(InputError, match="overlaps"):
        analysis.check(tiny_sums())


def test_the_probe_reads_the_task_only_where_it_was_planted(tiny_sums):
    data = tiny_sums().data

    @dataclass(frozen=True)
    class Planted(ModelPredictor):
        def states(self, prompts):
            x, y = prompts.x, prompts.y
            units = torch.eye(2).long().expand(len(x), 2, 2)
            task = Enumeration(data, analysis.over).predict(x, y, units).predictions.float()
            noise = torch.randn(len(x), 3, 2, generator=generator)
            mean = dict(enumerate(noise.unbind(1)))
            return {"eos": mean | {2: task}, "mean": mean}

    generator = torch.Generator().manual_seed(0)
    keys = {"layers": [], "states": ["EOS", "mean"], "over": {"coefficients": [[1, 5], [2, 7]]}}
    analysis = for_task(parse_analysis({"kind": "probe", "contexts": 2000} | keys), data)
    found = pd.DataFrame(
        analysis.summarise(
            Evaluation(analysis, data).score_with(Planted(tiny_sums().new_network())), data
        )
    )
    found = found.query("split == 'all'")
    values = found.set_index(["metric", "state", "layer"])["value"].to_dict()
    assert values.pop(("probe_accuracy", "eos", 2)) == 1
    del values["shuffled_accuracy", "eos", 2]  # four points, each given a label by luck
    assert list(values.values()) == pytest.approx([0.25] * 10, abs=0.1)
    assert set(found["n"]) == {200}


def described(tasks, is_trained=True):
    return pd.DataFrame({"task": list(map(str, tasks)), "a": tasks, "is_trained": is_trained})


def test_the_probe_is_scored_on_prompts_that_it_was_not_fitted_on():
    tasks = np.arange(400) % 2
    found = read_out(10 * torch.eye(400), described(tasks[:360]), shuffled=False)
    assert (found["read"].astype(int) == tasks[360:]).mean() == 0.5


def test_held_out_tasks_have_no_say_in_the_choice_of_a_layer():
    tasks, generator = np.arange(1000) % 10, torch.Generator().manual_seed(0)
    is_trained = tasks < 5
    noise = torch.randn(3, 1000, 10, generator=generator)
    spread = torch.tensor([[1.0, 1], [0.6, 0.01], [0.01, 100]])  # [layers, trained or held out]
    layers = torch.eye(10)[tasks] + noise * spread[:, (~is_trained).astype(int)][..., None]
    candidates = [({"state": "eos", "layer": n}, features) for n, features in enumerate(layers)]
    ((where, features),) = best_layers(iter(candidates), described(tasks, is_trained))
    assert where == {"state": "eos", "chosen_layer": 2}
    assert features.equal(layers[2])


def test_a_probe_on_shuffled_labels_scores_chance():
    tasks, generator = np.arange(4000) % 50, torch.Generator().manual_seed(0)
    features = torch.eye(50)[tasks] + 0.1 * torch.randn(4000, 50, generator=generator)
    found = read_out(features, described(tasks[:3000]), shuffled=True)
    assert (found["read"].astype(int) == tasks[3000:]).all()
    assert (found["read_shuffled"].astype(int) == tasks[3000:]).mean() < 0.07  # chance is 0.02


def test_a_regression_reads_a_held_out_value_only_where_it_lies_on_a_line():
    a = np.arange(1000) % 10
    fitted = described(a[:990], a[:990] != 5)
    on_line, apart = (
        read_out(features, fitted, shuffled=False)["read_a"]
        for features in (torch.tensor(a)[:, None].float(), torch.eye(10)[a])
    )
    assert on_line == pytest.approx(range(10), abs=0.01)
    assert apart[5].round() != 5


def test_a_layer_that_the_model_lacks_is_refused(tiny_sums):
    with pytest.raises(InputError, match="layers has 3, but the model has 2"):
        parse_analysis({"kind": "probe", "layers": [3]}).check_before_scoring(tiny_sums())
