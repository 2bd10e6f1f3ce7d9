import pytest
import torch

import icl_lab
from icl_lab.analyses.kinds import parse_analysis
from icl_lab.studies.evaluation import Evaluation
from icl_lab.studies.study_file import read_study
from icl_lab.studies.summaries import summarise
from icl_lab.tasks.regression.task import RegressionTask


@pytest.fixture(autouse=True)
def _analysis():
    @icl_lab.analysis
    def Size(predictor, prompts, power=1):
        answers = predictor.predict(prompts.x, prompts.y, prompts.queries)
        return {"size": answers.predictions.pow(power).mean(1)}


@pytest.mark.parametrize("failures", [0, 3])
def test_a_samplers_failures_flag_the_result(failures):
    class Sampler:
        def predict(self, x, y, queries):
            failed = torch.arange(len(x)) < failures
            diagnostics = {"failed": failed, "assumed_noise": failed}
            return icl_lab.Answers(torch.full(queries.shape[:2], 2.0), None, diagnostics)

    analysis = parse_analysis({"kind": "size", "contexts": 10, "options": {"power": 3}})
    scores = Evaluation(analysis, RegressionTask.parse({})).score_with(Sampler())
    size, failed, _ = summarise(analysis, scores, RegressionTask.parse({}))
    assert size["value"] == pytest.approx(torch.nan if failures else 8, nan_ok=True)
    assert bool(size["flag"]) == (failures > 0)
    assert failed["value"] == failures / 10


@pytest.mark.parametrize(
    ("keys", "cause"),
    [({"options": {"powr": 2}}, "powr"), ({"references": ["kernel"]}, "reference 'kernel'")],
)
def test_what_it_cannot_honour_is_refused_before_any_work(keys, cause):
    study = {"base": {"data": {"kind": "regression"}}, "analyses": [{"kind": "Size", **keys}]}
    with pytest.raises(icl_lab.InputError, match=cause):
        read_study(study)
