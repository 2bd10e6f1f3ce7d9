"""A study of training methods: its goals, its data frames, and what it prints."""

import io
import sys
from contextlib import redirect_stderr, redirect_stdout
from statistics import fmean, stdev
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
import torch
from scipy import stats

import icl_lab
from icl_lab.api import displays
from icl_lab.config.overrides import assign
from icl_lab.errors import InputError
from icl_lab.plugins.registry import PLUGINS
from icl_lab.store.run_folder import RunFolder
from icl_lab.store.status import Status
from icl_lab.studies.best_over import candidates
from icl_lab.studies.study import Study, StudyFolder
from icl_lab.studies.study_file import read_study

MARKUP = "<b>[red]frozen"
LEVEL = 1.325  # which the seeds reach at different steps, and an untrained model does not
TRAIN = {"recipe": "quick", "steps": 60, "validations": 12, "validation_contexts": 20}
BASE = {
    "data": {"kind": "regression", "dim": 1, "points": 6},
    "model": {"width": 16, "layers": 1},
    "train": TRAIN | {"stop_at": {"metric": "error", "below": LEVEL}, "snapshots": 6},
}
OF_GOAL = {"experiment": "steps_to_goal", "metric": "steps_to_goal"}
STUDY = {
    "base": BASE,
    "runs": {
        "muon": {},
        "gentle": {"train": {"lr_scale": 0.6}},
        "frozen": {"train": {"optimizer": "still", "loss": "absolute", "steps": 5}},
    },
    "sweep": {"seed": [0, 1]},
    "names": {"frozen": MARKUP, "linear": "a line", "training prompts": "own prompts"},
    "analyses": [{"kind": "over_training", "contexts": 20, "references": ["ideal", "zero"]}],
    "claims": {
        name: {
            "says": "It is slower.",
            "where": OF_GOAL,
            "tests": {
                "gap": {"of": {"predictor": name}, "minus": {"predictor": "muon"}, "above": 0}
            },
        }
        for name in ("gentle", "frozen")
    },
}


def still(parameters, lr):
    return torch.optim.SGD(parameters, 0)


def absolute(outputs, targets):
    return (outputs - targets).abs()


def register():
    icl_lab.optimizer(still)
    icl_lab.loss(absolute)


@pytest.fixture(scope="module")
def done(tmp_path_factory):
    """The study's results, and what it printed. It is opened without its plug-ins."""
    register()
    with (
        pytest.MonkeyPatch.context() as patch,
        redirect_stdout(output := io.StringIO()),
        redirect_stderr(messages := io.StringIO()),
    ):
        for module in ("write", "rendering"):
            patch.setattr(f"icl_lab.report.{module}.render_figures", lambda *_: [])
        results = icl_lab.run(STUDY, tmp_path_factory.mktemp("study"), threads=1, device="cpu")
    PLUGINS.clear()
    return SimpleNamespace(results=results, output=output.getvalue(), messages=messages.getvalue())


def first_crossings(results, run):
    errors = results.curves.query("predictor == @run and metric == 'error' and value <= @LEVEL")
    return errors.groupby("seed")["step"].min().tolist()


def test_the_step_of_the_goal_is_a_result_and_a_run_that_misses_it_is_kept(done):
    stored = pd.read_csv(done.results.folder / "results.csv").query("metric == 'steps_to_goal'")
    summary = done.results.summary.query("experiment == 'steps_to_goal'")
    summary = summary.set_index(["predictor", "metric"])
    for run in ("muon", "gentle"):
        steps = first_crossings(done.results, run)
        assert stored.query("predictor == @run")["value"].tolist() == steps
        between = stats.t.ppf(0.975, 1) * stdev(steps) / 2**0.5
        expected = fmean(steps), max(0, fmean(steps) - np.hypot(between, 5)), fmean(steps) + between
        found = summary.loc[(run, "steps_to_goal"), ["value", "ci_low", "ci_high"]]
        assert found.tolist() == pytest.approx(expected)
    missed = stored.query("predictor == 'frozen'")
    assert (missed["value"].isna().tolist(), set(missed["flag"])) == (
        [True] * 2,
        {"never met its goal"},
    )
    assert summary.xs("met_goal", level=1)["value"].to_dict() == {"muon": 1, "gentle": 1, MARKUP: 0}

    evidence = pd.read_csv(done.results.folder / "evidence.csv").set_index("claim")
    means = [fmean(first_crossings(done.results, run)) for run in ("gentle", "muon")]
    assert evidence.loc["gentle", "value"] == means[0] - means[1]
    assert "frozen never met its goal" in evidence.loc["frozen", "flag"]
    dots, _ = done.results.figures()["steps_to_goal"].axes
    assert [text.get_text() for text in dots.texts] == ["never"]


@pytest.mark.parametrize(
    ("status", "flag"),
    [
        (Status("done", 60, kept_step=5), "has seeds that never"),
        (Status("failed"), "did not finish"),
    ],
)
def test_a_mean_is_never_of_the_seeds_that_got_there_alone(done, monkeypatch, status, flag):
    recorded = RunFolder.recorded_status
    folder = done.results.table.query("predictor == 'muon' and seed == 1")["run"].iloc[0]
    monkeypatch.setattr(
        RunFolder,
        "recorded_status",
        lambda self: status if self.path.as_posix().endswith(folder) else recorded(self),
    )
    with pytest.warns(UserWarning, match="incomplete"):
        summary = icl_lab.Results(done.results.folder).summary
    pooled = summary.query("predictor == 'muon' and metric == 'steps_to_goal'").iloc[0]
    assert (np.isnan(pooled["value"]), pooled["seeds"], flag in pooled["flag"]) == (True, 2, True)


def test_a_mean_over_training_keeps_the_seeds_that_have_stopped(done):
    stops = {run: first_crossings(done.results, run) for run in ("muon", "gentle")}
    assert any(first != second for first, second in stops.values())
    for run in stops:
        query = "experiment == 'over_training' and predictor == @run"
        by_seed, pooled = done.results.table.query(query), done.results.summary.query(query)
        assert by_seed.groupby("seed")["step"].max().tolist() == stops[run]
        assert (set(pooled["seeds"]), pooled["step"].max()) == ({2}, max(stops[run]))
        last = by_seed.groupby("seed")["value"].last().mean()
        assert pooled["value"].iloc[-1] == pytest.approx(last)


def test_the_frames_have_whole_seeds_display_names_and_each_result_once(done):
    table, summary, curves = done.results.table, done.results.summary, done.results.curves
    assert all(
        map(pd.api.types.is_integer_dtype, (table["seed"], summary["seeds"], curves["seed"]))
    )
    assert set(curves["predictor"]) == {"muon", "gentle", MARKUP}
    assert set(curves["on"]) - {"own prompts"} == set(summary["family"].dropna()) == {"a line"}
    assert set(curves["metric"]) == {"loss", "error"}
    assert not summary.duplicated(["experiment", "predictor", "metric", "step"]).any()
    references = summary.dropna(subset="reference_for").set_index("predictor")["reference_for"]
    # The run with a loss of its own has no ideal learner.
    assert references.to_dict() == {"ideal": "muon, gentle", "zero": f"muon, gentle, {MARKUP}"}
    assert done.results.claims["ideal_verdict"].tolist() == ["", ""]
    losses = [axes.get_ylabel() for axes in done.results.figures()["training-regression"].axes]
    assert {"loss", "loss: absolute"} <= set(losses)


def test_a_study_prints_little_and_ends_with_its_main_table(done):
    assert len(done.messages.splitlines()) == 2
    log = (done.results.folder / "log.txt").read_text("utf-8")
    assert (log.count("done: train"), log.count("done: over_training")) == (6, 8)
    assert done.output.strip() == str(done.results)
    assert "Steps to the goal" in done.output.splitlines()  # alone, since a title may end in "?"
    *_, muon, _, frozen, _footnote = done.output.splitlines()
    assert muon.split()[:2] == ["muon", f"{fmean(first_crossings(done.results, 'muon')):.0f}"]
    assert frozen.split() == [MARKUP, "never†"]
    page = done.results._repr_html_()
    assert ("&lt;b&gt;[red]frozen" in page, "<b>" in page, "never†" in page) == (True, False, True)


def test_a_notebook_gets_one_bar(monkeypatch):
    shown = []
    handle = SimpleNamespace(
        display=lambda data, raw: shown.append(("new", data["text/html"])),
        update=lambda data, raw: shown.append(("updated", data["text/html"])),
    )
    monkeypatch.setitem(
        sys.modules, "IPython.display", SimpleNamespace(DisplayHandle=lambda: handle)
    )
    monkeypatch.setattr(displays, "in_notebook", lambda: True)
    with displays.open_display(quiet=False) as display:
        display.draw(None, [displays.Bar(MARKUP, 0.25, "")])
        display.draw(
            displays.Bar("all", 0.5, ""), [displays.Bar("a", 0, ""), displays.Bar("b", 0, "")]
        )
    assert [how for how, _ in shown] == ["new", "updated", "updated"]
    assert "<b>" not in shown[0][1]


def test_finished_models_are_tested_without_the_code_that_trained_them(done):
    plan = read_study({"trained": str(done.results.folder)})
    assert {one.config.id for one in plan.members} == {
        one.config.id for one in Study.open(done.results.folder).plan.members
    }


def test_the_best_candidate_is_the_one_that_meets_the_goal_soonest(done):
    plan = read_study(
        {"base": BASE, "sweep": {"seed": [0, 1]}, "best_over": {"train.lr_scale": [0.6, 1]}}
    )
    (ranked,) = candidates(Study(plan, StudyFolder(done.results.folder))).values()
    means = [fmean(first_crossings(done.results, run)) for run in ("muon", "gentle")]
    assert [one.goal_step for one in ranked] == sorted(means)


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"analyses": [{"kind": "error", "snapshots": [10]}]}, "may stop at its goal from step 5"),
        ({"analyses": [{"kind": "steps_to_goal"}], "base.train.stop_at": None}, "needs a goal"),
        ({"best_over": {"train.loss": ["default", "absolute"]}}, "the same .*train.loss"),
        (
            {
                "analyses": [{"kind": "error", "references": ["ideal"]}],
                "base.train.loss": "absolute",
            },
            "minimises the default loss",
        ),
    ],
)
def test_what_would_mislead_is_refused(changes, cause):
    register()
    with pytest.raises(InputError, match=cause):
        read_study(assign({"base": BASE}, changes))
