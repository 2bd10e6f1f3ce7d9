"""The analyses that say how far a model is from its ideal learner, and where it goes wrong."""

import numpy as np
import pandas as pd
import pytest
import torch

import icl_lab
from icl_lab.analyses.heads import by_rank
from icl_lab.analyses.kinds import parse_analysis
from icl_lab.core.metrics import ACCURACY
from icl_lab.core.prompts import ask
from icl_lab.models.predictor import ModelPredictor
from icl_lab.studies.evaluation import Evaluation
from icl_lab.studies.study_file import read_study
from icl_lab.studies.subjects import UntrainedModel
from icl_lab.tasks.arithmetic.analyses import logistic


def values(rows, metric, key):
    return {row[key]: row["value"] for row in rows if row["metric"] == metric}


def test_decimal_places_finds_the_wrong_digits():
    answers = {"target": [123, 123, 45, 7], "answer": [123, 153, 146, None]}
    scores = pd.DataFrame(answers).assign(split="test")
    rows = list(parse_analysis({"kind": "decimal_places"}).summarise(scores, None))
    assert values(rows, "accuracy", "place") == {0: 2 / 4, 1: 2 / 3, 2: 1}
    assert values(rows, "share_first_wrong", "place") == {0: 2 / 4, 1: 1 / 4, 2: 0}


def test_a_guess_lies_from_the_ideal_learner_by_all_that_it_knows(tiny, predictor_of):
    config = tiny({"data.families": ["LC"], "data.points": 30})
    analysis = parse_analysis({"kind": "ideal_gap", "contexts": 10, "queries": 50})
    ideal = Evaluation(analysis, config.data).score_with(config.data.references()["ideal"])
    guess = Evaluation(analysis, config.data).score_with(
        predictor_of(lambda x, y, queries: 0 * queries[..., 0])
    )
    gaps = {row["metric"]: row["value"] for row in analysis.against(guess, ideal, config.data)}
    assert ideal["accuracy"].mean() > 0.9
    assert gaps["accuracy_shortfall"] == pytest.approx(ideal["accuracy"].mean() - 0.5, abs=0.07)
    assert gaps["excess_log_loss"] == pytest.approx(np.log(2) - ideal["log_loss"].mean())


def test_a_ranking_leads_only_down_to_where_heads_differ():
    noise = np.random.default_rng(0).normal(0, 0.05, (400, 5))
    rows = list(by_rank(pd.DataFrame(noise + np.array([0, 0.1, 0, 0.3, 0])), 3, ACCURACY))
    assert values(rows, "drop_at_rank", "rank") == pytest.approx({1: 0.3, 2: 0.1, 3: 0}, abs=0.01)
    leads = [row for row in rows if row["metric"] == "lead_over_lower_ranks"]
    assert [row["ci_low"] > 0 for row in leads] == [True, True, False]


def test_the_whitened_probe_reads_what_scikit_learns_does(monkeypatch):
    monkeypatch.setattr(logistic, "ROWS_IN_CACHE", 16)
    generator = torch.Generator().manual_seed(0)
    features = torch.randn(700, 6, generator=generator) + 1
    scores = features[:, :4] + torch.randn(700, 4, generator=generator) + torch.arange(4) / 2
    labels = np.array(list("abcd"))[scores.argmax(1)][:40]  # so few that the penalty matters
    features *= torch.tensor([3, 1, 0.5, 0.2, 1, 0])  # and it weighs on each feature otherwise
    ours, converged = logistic.classify_whitened(features[:40], labels, features[40:])
    assert converged
    assert (ours == logistic.classify(features[:40], labels, features[40:])[0]).mean() > 0.995


def test_random_weights_read_the_context_where_untrained_ones_do_not(tiny_sums):
    config = tiny_sums()
    prompts = config.batch_at(1)
    spreads = {}
    for name in ("untrained", "random_weights"):
        ((_, model, _),) = UntrainedModel(name, config).load([None], "cpu")
        states = model.states(prompts)
        spreads[name] = states["eos"][2].std(0).max()
    assert spreads["untrained"] < 1e-6 < 0.01 < spreads["random_weights"]


def test_the_decoders_last_state_decides_the_answer(tiny_sums, lively):
    config = tiny_sums()
    model = ModelPredictor(lively(config))
    analysis = parse_analysis({"kind": "patching", "contexts": 30, "decoder": True})
    last = (
        Evaluation(analysis, config.data)
        .score_with(model)
        .query("tokens == 'decoder' and layer == 2")
    )
    assert set(last["follows_donor"].dropna()) == {1}
    prompts = config.batch_at(1)
    state = model.states(prompts)["decoder"][2]
    assert (
        model.network.out(state).argmax(1).equal(ask(model, prompts).predictions[:, 0].long() % 10)
    )


@pytest.mark.parametrize("kind", ["decoder", "encoder_decoder"])
def test_an_answer_may_start_from_its_highest_digit(tiny_sums, kind):
    config = tiny_sums({"model.kind": kind, "model.digit_order": "highest_first"})
    network = config.new_network()
    spelled = network.codec.spelling.spell_z(torch.tensor([1230, 7]))
    assert spelled.tolist() == [[1, 2, 3, 0], [0, 0, 0, 7]]
    assert network.codec.spelling.read(spelled).tolist() == [1230, 7]
    assert config.id != tiny_sums({"model.kind": kind}).id


@pytest.mark.usefixtures("blank_figures")
def test_an_analysis_at_snapshots_scores_each_as_its_own_model(tiny_keys, tmp_path):
    test = {
        "kind": "accuracy",
        "contexts": 9,
        "families": ["R"],
        "mix": ["a", "b"],
        "references": [],
    }
    study = {
        "base": tiny_keys,
        "runs": {"a": {}, "b": {"data": {"families": ["CC"]}}},
        "analyses": {"final": test, "kept": test | {"snapshots": [2, 8]}},
    }
    table = icl_lab.run(study, tmp_path, threads=1, device="cpu", quiet=True).table
    final, kept = (table[table["experiment"] == name] for name in ("final", "kept"))
    first, last = (kept[kept["step"] == step].set_index(["predictor", "metric"]) for step in (2, 8))
    assert last["value"].equals(final.set_index(["predictor", "metric"])["value"])
    assert first["value"]["a", "log_loss"] != last["value"]["a", "log_loss"]
    assert first["value"]["mix", "accuracy"] >= first["value"]["a", "accuracy"]
    with pytest.raises(
        icl_lab.InputError, match=r"run a: snapshots has 3, .* keeps steps 2, 4, 6, 8"
    ):
        read_study(study, {"analyses.kept.snapshots": 3})
