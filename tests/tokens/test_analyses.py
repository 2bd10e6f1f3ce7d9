import pandas as pd
import pytest
import torch
from torch import nn

import icl_lab
from icl_lab.analyses.induction import head_scores
from icl_lab.analyses.kinds import for_task, parse_analysis
from icl_lab.analyses.strategies import nearest_grid
from icl_lab.core.prompts import ask
from icl_lab.errors import InputError
from icl_lab.models.predictor import ModelPredictor
from icl_lab.papers import study_file
from icl_lab.runs.config import RunConfig
from icl_lab.runs.run import Run
from icl_lab.runs.task_kinds import parse_task
from icl_lab.studies.evaluation import Evaluation
from icl_lab.studies.study_file import read_study
from icl_lab.tasks.items.data import ItemPrompts

RECALL = {"kind": "recall", "vocabulary": 8, "pairs": 2}


def indexed(scores):
    return scores.set_axis(scores["context"].to_numpy())


def circuit_set_by_hand():
    """Head 0 of layer 0 copies the previous token. Head 0 of layer 1 matches its own token against
    that copy, and writes out the token where it matches. The other heads do nothing."""
    model = {"width": 32, "heads": 2, "mlp": "none", "position_encoding": "learned"}
    network = RunConfig.parse({"data": RECALL, "model": model}).new_network()
    token, place, previous, answer = (slice(start, start + 8) for start in range(0, 32, 8))
    q, k, v, eye = slice(0, 8), slice(32, 40), slice(64, 72), torch.eye(8)
    for weight in network.requires_grad_(False).parameters():
        weight.zero_()
    network.codec.token_in.weight[:, token] = eye
    network.positions.weight[:, place] = eye[:6]
    first, second = (block.mixer for block in network.layers)
    first.qkv.weight[q, place], first.qkv.weight[k, place] = 100 * eye, eye.roll(1, 0)
    first.qkv.weight[v, token], first.mix.weight[previous, :8] = eye, eye
    second.qkv.weight[q, token], second.qkv.weight[k, previous] = 100 * eye, eye
    second.qkv.weight[v, token], second.mix.weight[answer, :8] = eye, eye
    network.out.weight[4:, answer] = 20 * eye[4:]
    for block in network.layers:
        block.attention_norm = nn.Identity()
    return network


def test_a_circuit_set_by_hand_has_its_heads_found():
    network, analysis = circuit_set_by_hand(), parse_analysis({"kind": "induction", "contexts": 50})
    scores = indexed(Evaluation(analysis, network.task).score_with(ModelPredictor(network)))
    found = {
        (row["metric"], row.get("group") or (row["layer"], row["head"])): row["value"]
        for row in analysis.summarise(scores, network.task)
    }
    chance = (1 / 5 + 1 / 6) / 2  # the queries see 5 and 6 tokens
    assert found["previous_token_score", (0, 0)] == pytest.approx(1)
    # In half of the prompts, one of the two queries stands right after its own value.
    assert found["induction_score", (0, 0)] == pytest.approx(0.25, abs=0.05)
    assert found["induction_score", (1, 1)] == pytest.approx(chance)
    assert found["induction_score", "chance"] == pytest.approx(chance)
    assert found["previous_token_score", (1, 1)] == pytest.approx(0.29)
    assert found["previous_token_score", "chance"] == pytest.approx(0.29)
    # Token 0 has none before it and copies itself, so it takes half from the first key's value.
    assert found["induction_score", (1, 0)] == pytest.approx(0.75)
    assert found["induction_score", "top induction head"] == pytest.approx(0.75)
    assert found["accuracy_drop", "top induction head"] > 0.5
    assert found["accuracy_drop", "other heads"] == 0


def test_on_items_the_induction_score_is_on_the_matching_labels():
    y, x = torch.tensor([[3.0, 1, 3]]), torch.zeros(1, 3, 1)
    pattern = torch.zeros(1, 7, 7, dtype=torch.float64)
    pattern[0, 6] = torch.tensor([0.01, 0.2, 0.02, 0.04, 0.08, 0.5, 0.15])
    prompts = ItemPrompts(x, y, y, x[:, :1], y[:, :1])
    scores = head_scores(pattern, prompts)
    assert [float(scores[k]) for k in ("induction", "induction_chance")] == pytest.approx(
        [0.7, 2 / 7]
    )


@pytest.mark.parametrize(
    ("data", "names"),
    [
        ({"kind": "markov", "length": 9}, ("unigram", "bigram")),
        (RECALL | {"length": 12}, ("any_value", "ideal")),
        ({"kind": "items", "labels": 2, "classes": 4}, ("uniform", "in_context")),
        ({"kind": "functions", "points": 9}, ("majority", "knn")),
        ({"kind": "regression", "points": 5, "pool": 2, "noise": 0.5}, ("ridge", "ideal")),
    ],
)
def test_a_distance_is_that_of_the_two_answers(data, names):
    task = parse_task(data)
    analysis = for_task(parse_analysis({"kind": "strategies", "contexts": 6}), task)
    first, second = (
        indexed(Evaluation(analysis, task).score_with(task.references()[name])) for name in names
    )
    assert {row["value"] for row in analysis.against(first, first, task)} == {0}
    rows = analysis.against(first, second, task)
    for suite, row in zip(analysis.suites(task), rows, strict=True):
        (prompts,) = suite.batches()
        ours, theirs = (ask(task.references()[name], prompts) for name in names)
        if ours.probabilities is None:
            gaps = (ours.predictions - theirs.predictions) ** 2
        else:
            gaps = (ours.probabilities - theirs.probabilities).abs()
            gaps = (gaps.sum(-1) / 2 if ours.has_class_axis else gaps)[prompts.targets >= 0]
        assert row["value"] == pytest.approx(float(gaps.mean()), abs=1e-4)


def test_a_phase_is_the_nearest_reference_and_is_unsure_where_intervals_overlap():
    rows = [(1, "unigram", 0.1), (1, "bigram", 0.3), (2, "unigram", 0.21), (2, "bigram", 0.2)]
    table = pd.DataFrame(rows, columns=["step", "against", "value"]).assign(predictor="run")
    grid = nearest_grid("", table.eval("ci_low = value - 0.02").eval("ci_high = value + 0.02"))
    assert list(grid.names.loc["run"]) == ["unigram", "bigram"]
    assert list(grid.unsure.loc["run"]) == [False, True]


@pytest.mark.parametrize(
    ("data", "analysis", "cause"),
    [
        ({"kind": "markov"}, {"kind": "patching"}, "needs labelled points"),
        ({"kind": "markov"}, {"kind": "heads", "queries": 5}, "queries would have no effect"),
        ({"kind": "markov"}, {"kind": "strategies", "references": "bigram"}, "2 references"),
        (RECALL, {"kind": "context_length"}, "one query after a context"),
        (RECALL, {"kind": "heads", "ablation": "mean"}, "can only be zeroed"),
        (RECALL, {"kind": "capacity", "pairs": [4]}, "has 3 keys"),
        ({"kind": "items"}, {"kind": "context_length"}, "would cut the bursts"),
        ({"kind": "items"}, {"kind": "task_vector"}, "would cut the bursts"),
        ({"kind": "functions"}, {"kind": "induction"}, "needs inputs that recur"),
    ],
)
def test_what_cannot_apply_is_refused_before_training(data, analysis, cause):
    with pytest.raises(InputError, match=cause):
        read_study({"base": {"data": data}, "analyses": [analysis]})


def test_a_references_name_is_taken_only_beside_its_own_task():
    assert read_study({"runs": {"uniform": {}}}).members[0].name == "uniform"
    with pytest.raises(InputError, match="name of a reference"):
        read_study(
            {
                "runs": {"uniform": {"data": {"kind": "markov"}}},
                "analyses": [{"kind": "strategies"}],
            }
        )


@pytest.mark.parametrize("paper", ["markov", "recall", "burstiness"])
@pytest.mark.parametrize("profile", ["demo", "cpu"])
def test_each_claim_names_steps_that_its_runs_keep(paper, profile):
    plan = read_study(study_file(paper, profile))
    kept = {member.name: member.config.train.snapshot_steps() for member in plan.members}
    sides = [
        side
        for claim in plan.claims.values()
        for variant in claim.variants
        for _, comparison in claim.comparisons()
        for side in claim.sides(comparison, variant)
    ]
    assert sides
    assert all(side["step"] in kept[side["predictor"]] for side in sides if "step" in side)


@pytest.mark.slow
@pytest.mark.parametrize("paper", ["markov", "recall", "burstiness"])
def test_a_smoke_profile_measures_every_test_of_its_claims(paper, tmp_path, blank_figures):
    icl_lab.run(f"{paper}/smoke", tmp_path, threads=1, quiet=True)
    assert pd.read_csv(tmp_path / "evidence.csv")["metric"].notna().all()
    assert set(pd.read_csv(tmp_path / "claims.csv")["verdict"]) == {"inconclusive"}


@pytest.mark.slow
def test_capacity_draws_each_mixer_that_learned_against_its_state_size(
    tmp_path, monkeypatch, blank_figures
):
    monkeypatch.setattr(Run, "shortfall", lambda run: "lost" * ("lstm" in run.config.model.mixer))
    study = {
        "base": {
            "data": {"kind": "recall", "vocabulary": 16, "pairs": 4, "also": [{"pairs": 2}]},
            "model": {"heads": 1, "layers": 1},
            "train": {"steps": 2, "batch_size": 4, "validations": 1, "validation_contexts": 4},
        },
        "sweep": {"model.mixer": ["delta", "lstm"], "model.width": [8, 16]},
        "analyses": [{"kind": "capacity", "contexts": 20}],
    }
    results = icl_lab.run(study, tmp_path, threads=1, quiet=True)
    (panel,) = results.figures()["capacity-state"].axes
    lines = {line.get_label(): line.get_xydata() for line in panel.lines}
    assert "mixer=lstm" not in lines
    rows = results.table.query("pairs == 4 and `model.mixer` == 'delta'")
    means = rows.groupby("state_size")["value"].mean()
    assert lines["mixer=delta"][:, 0].tolist() == means.index.tolist()
    assert lines["mixer=delta"][:, 1] == pytest.approx(100 * means.to_numpy(float))
