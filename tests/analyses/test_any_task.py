"""The general analyses, on every kind of task and on a user's model."""

import re
import runpy
from pathlib import Path
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
import torch
from torch import nn

import icl_lab
from icl_lab.analyses.ablation import Ablator
from icl_lab.analyses.kinds import for_task, parse_analysis
from icl_lab.config.overrides import assign
from icl_lab.core.prompts import ask
from icl_lab.core.spaces import Classes
from icl_lab.core.suites import ReferencePredictor
from icl_lab.models.predictor import ModelPredictor
from icl_lab.points.drawn_task import DrawnTask
from icl_lab.report.drawing import charts_of
from icl_lab.report.findings import Findings
from icl_lab.runs.config import RunConfig
from icl_lab.studies.evaluation import Evaluation
from icl_lab.studies.jobs import jobs_left
from icl_lab.studies.last_checks import check_work_left
from icl_lab.studies.study import Study, StudyFolder
from icl_lab.studies.study_file import read_study
from icl_lab.studies.subjects import Ceiling
from icl_lab.training.hardware import Hardware

WAVE = Path(__file__).parents[2] / "examples/sinusoid.py"
SMALL = {"contexts": 3, "queries": 2}
GENERAL = {
    "context_length": SMALL | {"references": []},
    "over_training": SMALL | {"references": []},
    "heads": SMALL | {"top": [1], "ablation": "mean"},
    "head_groups": SMALL | {"size": 1},
    "attention": {"contexts": 3},
    "patching": {"contexts": 3},
    "task_vector": SMALL | {"donors": 2},
    "probe": {"contexts": 40, "layers": [], "references": ["raw_prompt"]},
}


class averaging(nn.Module):
    """Head 1 holds the mean of y·x over the points before, which estimates w. Head 0 holds noise.
    The answer is that estimate times x. Its tokens are x1 y1 x2 y2 ..."""

    def __init__(self, dim):
        super().__init__()
        self.gain = nn.Parameter(torch.ones(()))
        self.embedding, self.residual = icl_lab.Site(), icl_lab.Site()
        self.pattern, self.heads = icl_lab.Site(), icl_lab.Site()

    def forward(self, xs, ys):
        none = torch.zeros_like(xs)
        tokens = [torch.cat([xs, none], -1), torch.cat([none, ys[..., None] * xs], -1)]
        h = self.embedding(torch.stack(tokens, 2).flatten(1, 2))
        x, products = h.chunk(2, -1)
        sees = torch.ones(h.shape[1], h.shape[1]).tril() * (torch.arange(h.shape[1]) % 2)
        pattern = self.pattern((sees / sees.sum(1, True).clamp_min(1)).expand(len(h), 2, -1, -1))
        heads = self.heads((pattern @ torch.stack([x, products], 1)).transpose(1, 2))
        x, w = self.residual(torch.cat([x, heads[:, :, 1]], -1)).chunk(2, -1)
        return self.gain * (x * w).sum(-1)[:, ::2]


@pytest.fixture
def planted():
    """With n = 40 points in d = 3 dimensions, averaging has an error of (d + 1) / n = 0.1."""
    icl_lab.model(averaging)
    data = {"kind": "regression", "dim": 3, "points": 41}
    return RunConfig.parse({"data": data, "model": {"kind": "averaging"}})


def results(config, by, **keys):
    analysis = for_task(parse_analysis(keys), config.data)
    analysis.check(config)
    scores = Evaluation(analysis, config.data).score_with(ModelPredictor(config.new_network()))
    table = pd.DataFrame(analysis.summarise(scores, config.data))
    return table.fillna(-1).set_index(by)["value"].to_dict()


def ceilings_scores(analysis, task):
    test = Evaluation(analysis, task)
    return test.score(Ceiling.of(test.suites()))


def finished(study, folder):
    """Its jobs are done in this process, and no report is drawn."""
    study = Study(read_study(study), StudyFolder(folder))
    check_work_left(study)
    study.save_plan()
    for job in jobs_left(study):
        job.perform(Hardware("cpu", 1))
    return Findings(Study.open(folder))


def test_the_length_curve_of_averaging_meets_its_closed_form(planted):
    found = results(planted, "context_points", kind="context_length", lengths=[0, 8, 40], queries=4)
    assert found == pytest.approx({0: 1, 8: 0.5, 40: 0.1}, rel=0.15)


@pytest.mark.parametrize("ablation", ["zero", "mean"])
def test_the_head_that_holds_w_is_found(planted, ablation):
    keys = {"contexts": 400, "queries": 4, "ablation": ablation}
    found = results(planted, ["metric", "head"], kind="heads", **keys)
    assert found["error_rise", 0] == 0
    assert found["error_rise", 1] == pytest.approx(0.9, abs=0.15)


def test_the_top_group_of_a_regression_is_the_one_whose_error_rises_most(planted):
    found = results(planted, ["metric", "group"], kind="head_groups", size=1, queries=4)
    rise = found["error_rise", "own top"]
    assert rise > 0.6
    assert found["rise_beyond_random", "own top"] == pytest.approx(rise / 2, rel=0.25)


def test_a_probe_reads_w_where_it_is_and_nowhere_else(planted):
    """The best multiple of the average has an error of 0.1 / (1 + 0.1)."""
    found = results(planted, ["metric", "layer"], kind="probe", layers=[], contexts=4000)
    assert found.pop(("parameter_error", 1)) == pytest.approx(1 / 11, abs=0.02)
    assert list(found.values()) == pytest.approx([1] * 3, abs=0.05)


def test_patching_finds_the_task_in_the_context_and_then_in_the_query(planted):
    found = results(planted, ["metric", "tokens", "layer"], kind="patching", contexts=4)
    follows = {key[1:]: value for key, value in found.items() if key[0] == "follows_donor"}
    assert follows == {("context", 0): 1, ("queries", 0): 0, ("context", 1): 0, ("queries", 1): 1}


def test_a_task_vector_transfers_at_the_layer_that_holds_w(planted):
    """Ten donors' 400 points give an error of 0.01. Another task's w gives twice that of 0."""
    found = results(planted, ["given", "layer"], kind="task_vector", donors=10, contexts=300)
    assert (
        found.pop(("own vector", 0)) == found.pop(("another task's", 0)) == found["no vector", -1]
    )
    expected = {("own vector", 1): 0.01, ("another task's", 1): 2, ("no vector", -1): 1}
    assert found == pytest.approx(expected | {("real context", -1): 0.1}, rel=0.25)


@pytest.mark.parametrize("kind", ["encoder_decoder", "decoder"])
def test_an_arithmetic_querys_mean_ablation_ignores_the_other_queries(tiny_sums, lively, kind):
    config = tiny_sums({"model.kind": kind, "data.queries": 3})
    ablator, prompts = Ablator(ModelPredictor(lively(config)), "mean"), config.batch_at(1)
    ablated = ablator.without((layer, 0) for layer in range(len(ablator.sites)))
    last = ablated.predict(prompts.x, prompts.y, prompts.queries[:, 2:]).predictions
    assert ask(ablated, prompts).predictions[:, 2:].equal(last)


@pytest.mark.parametrize(
    ("changes", "metric"),
    [
        ({"data": {"families": ["LC"], "classes": 3, "inputs": "signs"}}, "accuracy"),
        ({"data": {"kind": "regression"}}, "error"),
        ({"data": {"kind": "wave"}}, "error"),
        ({"data": {"kind": "regression"}, "model": {"kind": "averaging"}}, "error"),
        ({"data": {"kind": "arithmetic", "digits": 1, "shots": 2}}, "accuracy"),
    ],
)
def test_every_general_analysis_gives_results_and_charts(tiny_keys, tmp_path, changes, metric):
    icl_lab.model(averaging)
    base = assign(tiny_keys, {"model.layers": 1, "train.snapshots": [0, 3]}) | changes
    if "shots" not in base["data"]:
        base["data"] = base["data"] | {"points": 4}
    analyses = {kind: {"kind": kind, **keys} for kind, keys in GENERAL.items()}
    findings = finished({"plugins": [str(WAVE)], "base": base, "analyses": analyses}, tmp_path)
    assert all(list(charts_of(findings, name)) for name in GENERAL)
    assert set(findings.by_seed["experiment"]) == set(GENERAL) - {"attention"}
    (chart,) = charts_of(findings, "over_training")
    assert set(chart.panels[0].models["step"]) == {0, 3, 8}
    assert chart.panels[0].models["metric"].unique().tolist() == [metric]


@pytest.mark.parametrize(
    ("base", "analysis", "cause"),
    [
        ({"model": {"kind": "bare"}}, {"kind": "heads"}, "needs sites named `heads`"),
        ({"model": {"kind": "bare"}}, {"kind": "probe"}, "`embedding` or `residual`"),
        ({"data": {"kind": "regression"}}, {"kind": "labels"}, "tests runs on functions data"),
        ({"data": {"kind": "arithmetic"}}, {"kind": "heads", "families": ["LC"]}, "no families"),
        ({"data": {"kind": "regression"}}, {"kind": "heads", "families": ["LC"]}, "family 'LC'"),
        ({"data": {"classes": 3}}, {"kind": "mixture"}, "needs two classes"),
        ({}, {"kind": "probe", "references": ["ceiling"]}, "unknown reference 'ceiling'"),
        ({}, {"kind": "context_length", "references": ["zero"]}, "unknown reference 'zero'"),
        ({"data": {"kind": "martingale"}}, {"kind": "heads"}, "unknown kind 'martingale'"),
    ],
)
def test_what_cannot_apply_is_refused_with_its_reason(base, analysis, cause):
    @icl_lab.model
    class bare(nn.Linear):
        def __init__(self, dim):
            super().__init__(dim, 1)

        def forward(self, xs, ys):
            return super().forward(xs)[..., 0]

    with pytest.raises(icl_lab.InputError, match=cause):
        read_study({"base": base, "analyses": [analysis]})


def test_a_users_task_has_its_own_ceiling():
    """With no examples the posterior mean is 0. With many, its error nears 2 σ² / n."""
    runpy.run_path(str(WAVE))
    config = RunConfig.parse({"data": {"kind": "Wave", "points": 101, "options": {"noise": 0.5}}})
    keys = {"kind": "context_length", "lengths": [0, 100], "queries": 10, "contexts": 500}
    analysis = parse_analysis(keys)
    scores = ceilings_scores(analysis, config.data)
    found = [row["value"] for row in analysis.summarise(scores, config.data)]
    assert found == pytest.approx([1, 2 * 0.25 / 100], rel=0.15)


def test_a_users_task_is_reported_without_its_plug_in(tiny_keys, tmp_path):
    base = tiny_keys | {"data": {"kind": "wave", "points": 4}}
    study = {"plugins": [str(WAVE)], "base": base, "analyses": [{"kind": "over_training", **SMALL}]}
    before = finished(study, tmp_path).by_seed
    icl_lab.plugins.registry.PLUGINS.clear()
    after = icl_lab.Results(tmp_path)
    assert after.table["value"].tolist() == before["value"].tolist()
    assert set(after.table["predictor"]) == {"base", "ceiling", "zero"}
    (line, *_) = after.figures()["over_training"].axes[0].lines
    assert list(line.get_ydata()) == after.table.query("predictor == 'base'")["value"].tolist()


@pytest.mark.parametrize(
    ("classes", "sample", "cause"),
    [
        (None, lambda n: (np.zeros(n), np.zeros(n)), r"must give x \[2, dim\]"),
        (None, lambda n: (np.zeros((n, 1)), np.full(n, np.nan)), "NaN"),
        (3, lambda n: (np.zeros((n, 1)), np.full(n, 3)), "the label 3, and has 3 classes"),
        (1, lambda n: (np.zeros((n, 1)), np.zeros(n)), "has classes 1"),
    ],
)
def test_a_users_task_that_gives_nonsense_is_refused(classes, sample, cause):
    members = {"parameters": lambda *_: 0, "sample": lambda *given: sample(given[-1])}
    icl_lab.task(type("mine", (), members | {"classes": classes}))
    with pytest.raises(icl_lab.InputError, match=cause):
        icl_lab.sample({"data": {"kind": "mine"}}, 1)


def test_a_users_scores_by_conditions_get_a_heat_map_or_curves(tiny_keys, tmp_path):
    @icl_lab.analysis(by=["layer", "head"], metrics=[icl_lab.Metric("part", (0, 1), "%")])
    def grid(predictor, prompts):
        for layer in range(2):
            for head in range(3):
                part = torch.full([len(prompts.x)], 0.5 * layer + 0.125 * head)
                yield {"layer": layer, "head": head, "part": part}

    @icl_lab.analysis(by="size")
    def line(predictor, prompts):
        return [{"size": n, "layer_share": torch.full([len(prompts.x)], -3 * n)} for n in (1, 2)]

    keys = {"contexts": 30, "queries": 1, "references": [], "families": ["LC"]}
    analyses = [{"kind": "grid", **keys}, {"kind": "line", **keys}]
    finished({"base": tiny_keys, "analyses": analyses}, tmp_path)
    icl_lab.plugins.registry.PLUGINS.clear()
    found = icl_lab.Results(tmp_path)
    figures = found.figures()
    cells = figures["grid-part"].axes[0].images[0].get_array()
    assert cells.tolist() == [[0, 12.5, 25], [50, 62.5, 75]]
    assert figures["line-layer_share"].axes[0].lines[0].get_xydata().tolist() == [[1, -3], [2, -6]]
    assert set(found.table["n"]) == {30}


def test_snapshots_are_log_spaced_or_listed_from_the_first_weights(tiny, tmp_path):
    logged = tiny({"train.steps": 1000, "train.snapshots": 5, "train.snapshot_spacing": "log"})
    assert logged.train.snapshot_steps() == {0, 1, 10, 100, 1000}
    config = tiny({"train.snapshots": [0, 5]})
    assert config.id == tiny().id
    with pytest.raises(icl_lab.InputError, match="snapshots has 9, and steps is 8"):
        tiny({"train.snapshots": [9]})
    analyses = [{"kind": "attention", "contexts": 2, "snapshots": [0, 8]}]
    base = config.model_dump(mode="json", exclude_defaults=True)
    findings = finished({"base": base, "analyses": analyses}, tmp_path)
    folder = findings.study.run(findings.study.plan.members[0]).folder
    assert folder.kept_steps() == [0, 5, 8]
    torch.testing.assert_close(folder.weights(0), dict(config.new_network().state_dict()))
    assert [one.name for one in charts_of(findings, "attention")] == ["base-step0", "base-step8"]


def test_the_task_on_the_architecture_page_has_an_exact_ceiling():
    page, names = (WAVE.parents[1] / "docs/architecture.md").read_text("utf-8"), {}
    exec(re.search(r"```python\n(.*?)```", page, re.DOTALL)[1], names)
    task = names["OffsetTask"].parse({"spread": 3})
    analysis = parse_analysis({"kind": "context_length", "lengths": [0, 1], "queries": 5})
    found = [row["value"] for row in analysis.summarise(ceilings_scores(analysis, task), task)]
    assert found == pytest.approx([9 / (9 + 3), 0], abs=0.1)  # x's sum has a variance of 3


def test_a_built_in_tasks_reference_without_logits_is_refused_before_training():
    class Labels(ReferencePredictor):
        def predict(self, x, y, queries):
            return icl_lab.Answers(queries[..., 0].gt(0).float())

    class Sides(DrawnTask):
        kind: str = "sides"
        y_space: ClassVar = Classes(2)

        def draw(self, count, points, of_functions, of_points):
            x = of_points.normal(count, points, self.dim)
            return x, x[..., 0] > 0, x[..., 0] > 0, torch.zeros(count, 2, 3)

        def references(self):
            return {**super().references(), "mine": Labels()}

    config = RunConfig.parse({"data": Sides()})
    assert config.data.usual_references == ("mine", "majority")
    assert config.batch_at(1).parameters.shape == (32, 6)
    with pytest.raises(icl_lab.InputError, match=r"reference mine of sides .*from_logits"):
        config.check_model()
