"""Ordinary mistakes and extremes that must give the right number, or say why they do not."""

import itertools

import pandas as pd
import pytest
import torch

import icl_lab
from icl_lab.analyses.kinds import parse_analysis
from icl_lab.models.predictor import ModelPredictor
from icl_lab.studies.evaluation import Evaluation
from icl_lab.studies.last_checks import check_work_left
from icl_lab.studies.study import Study, StudyFolder
from icl_lab.studies.study_file import read_study


def test_a_large_coordinate_does_not_hide_a_small_one_from_least_squares():
    x, y = [[1e9, 1], [1e9, 2], [1e9, 2]], [1.5, 2.5, 2.5]
    answers = icl_lab.load("least_squares").predict(x, y, [[1e9, 3]])
    assert answers.predictions.item() == pytest.approx(3.5)


@pytest.mark.parametrize(
    ("data", "key"),
    [
        ({"families": ["LC"], "regime": "blended"}, "regime"),
        ({"families": ["LC"], "weights": [2]}, "weights"),
        ({"regime": "noisy", "noise": 0.2, "noisy_share": 0}, "noise"),
        ({"kind": "regression", "dim": 3, "dim_ramp": {"start": 3, "every": 1}}, "dim_ramp"),
        ({"families": ["LC"]}, None),
        ({"regime": "blended"}, None),
    ],
)
def test_a_key_that_changes_no_prompt_is_named(data, key, capsys):
    icl_lab.sample({"data": data}, 1)
    warning = f"icl: warning: data.{key} has no effect with the other settings\n"
    assert capsys.readouterr().err == (warning if key else "")


def test_a_predictor_is_named_if_random_and_refused_if_it_reads_other_queries(tmp_path, capsys):
    calls = itertools.count()

    @icl_lab.predictor
    def restless(x, y, queries):
        return queries[:, 0] + next(calls)

    @icl_lab.predictor
    def centred(x, y, queries):
        return queries[:, 0] - queries[:, 0].mean()

    @icl_lab.predictor
    def honest(x, y, queries):
        return queries[:, 0]

    def check(*references):
        analysis = {"kind": "error", "references": references}
        plan = read_study({"base": {"data": {"kind": "regression"}}, "analyses": [analysis]})
        check_work_left(Study(plan, StudyFolder(tmp_path)))

    with pytest.raises(icl_lab.InputError, match="centred lets an answer depend"):
        check("centred")
    check("restless", "honest")
    warnings = capsys.readouterr().err
    assert "restless answers one prompt in two ways" in warnings
    assert "honest" not in warnings


def test_conditions_that_would_be_read_back_as_one_are_refused(tiny):
    @icl_lab.analysis(by="version")
    def versions(predictor, prompts):
        return [{"version": text, "one": torch.ones(len(prompts.x))} for text in ("1.1", "1.10")]

    model = ModelPredictor(tiny().new_network())
    with pytest.raises(icl_lab.InputError, match="each value of version once"):
        Evaluation(parse_analysis({"kind": "versions", "contexts": 2}), tiny().data).score_with(
            model
        )


def test_a_users_missing_scores_are_counted(tiny):
    @icl_lab.analysis
    def holes(predictor, prompts):
        return {}

    scores = pd.DataFrame({"context": range(4), "size": [1, 2, 3, None]})
    rows = parse_analysis({"kind": "holes"}).summarise(scores, tiny().data)
    assert {row["metric"]: row["value"] for row in rows}["size_missing"] == 0.25


def test_two_families_that_never_differ_make_no_ambiguous_context(tiny):
    def constant(w, x):
        return x[:, 0].square() + 1

    prior = {"prior": lambda dim: torch.distributions.Normal(torch.zeros(dim), 1.0)}

    @icl_lab.family(**prior)
    def always(w, x):
        return constant(w, x)

    @icl_lab.family(**prior)
    def ever(w, x):
        return constant(w, x)

    ambiguity = parse_analysis({"kind": "ambiguity", "families": ["always", "ever"]})
    _, batches = next(Evaluation(ambiguity, tiny().data).prompts())
    with pytest.raises(icl_lab.InputError, match="always and ever hardly"):
        next(iter(batches))
