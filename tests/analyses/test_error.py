import pytest
import torch

import icl_lab
from icl_lab.models.hub import folder_stamp
from icl_lab.models.predictor import ModelPredictor
from icl_lab.runs.config import RunConfig
from icl_lab.runs.learning import shortfall_of
from icl_lab.studies.evaluation import Evaluation
from icl_lab.studies.subjects import Ceiling
from icl_lab.studies.summaries import summarise
from icl_lab.tasks.regression.analyses.error import Error


def config(**data):
    return RunConfig.parse({"data": {"kind": "regression", **data}, "model": {"width": 8}})


def test_scores_follow_the_options_of_a_family_that_is_only_tested():
    analysis, (one, other) = (
        Error.parse({"families": ["sparse"]}),
        (config(sparsity=n) for n in (1, 4)),
    )
    assert one.id == other.id
    assert Evaluation.of(analysis, one).key != Evaluation.of(analysis, other).key


def test_scores_follow_a_language_models_folder(tmp_path):
    (tmp_path / "model.safetensors").write_text("old")
    before = folder_stamp(str(tmp_path))
    (tmp_path / "model.safetensors").write_text("newer")
    assert folder_stamp(str(tmp_path)) != before


@pytest.mark.parametrize("keys", [{}, {"pool": 1}, {"noise": 2, "renormalise": True}])
def test_answering_zero_is_flagged_whatever_it_scores(keys):
    run = config(**keys)
    network = run.new_network()
    for weight in network.out.parameters():
        torch.nn.init.zeros_(weight)
    assert shortfall_of(ModelPredictor(network), run.data)


def test_an_exact_ceiling_beside_a_sampled_one_has_no_diagnostics():
    @icl_lab.family(prior=lambda dim: torch.distributions.Normal(torch.zeros(dim), 1))
    def mine(w, x):
        return x @ w

    analysis = Error.parse({"families": ["mine", "linear"], "contexts": 2, "lengths": [1]})
    task = config(dim=1).data
    test = Evaluation(analysis, task)
    rows = summarise(analysis, test.score(Ceiling.of(test.suites())), task)
    assert [row["family"] for row in rows if row["metric"] == "sampler_failed"] == ["mine"]
