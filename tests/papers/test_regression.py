from pathlib import Path

import pandas as pd
import pytest

from icl_lab.papers import study_file
from icl_lab.references.regressors import REGRESSORS
from icl_lab.studies.study_file import read_study
from icl_lab.tasks.regression.families import FAMILIES
from icl_lab.tasks.regression.shifts import PLAIN, SIZED
from icl_lab.training.trainer import Trainer


def test_smoke_has_every_family_shift_and_baseline_in_its_report(icl, in_browser):
    assert icl("reproduce", "regression", "--profile", "smoke", "--out", "out")[0] == 0
    results = pd.read_csv("out/results.csv").dropna(subset="context_points")
    assert set(results["family"]) == set(FAMILIES.built_ins) - {
        "sparse-parity",
        "sparse-conjunction",
    }
    assert set(results["shift"].str.partition("=")[0]) == {*PLAIN, *SIZED} - {"new_tasks"}
    expected = {*REGRESSORS, "ceiling"} - {"gaussian_process"}  # which the benchmark lacks
    assert set(results["predictor"].str.partition("=")[0]) >= expected
    assert results["value"].notna().all()
    page = in_browser(Path("out/report.html"))
    assert len(page["images"]) >= 9
    assert all(page["images"])
    assert page["overflow"] == 0


@pytest.mark.parametrize("profile", ["smoke", "demo", "cpu", "paper"])
def test_only_smoke_is_marked_as_meaningless(profile):
    assert bool(read_study(study_file("regression", profile)).caveat) == (profile == "smoke")


def test_the_paper_profile_builds_the_published_sizes_and_takes_a_step():
    plan = read_study(study_file("regression", "paper"), {"train.batch_size": 2})
    sizes = []
    for config in (member.config for member in plan.members if member.name.startswith("linear")):
        sizes.append((config.model.width, config.model.layers, config.model.heads))
        trainer = Trainer(config.new_network(), config.train, "fp32")
        before = trainer.network.out.weight.clone()
        trainer.advance(config.batch_at(500_000))
        assert not before.equal(trainer.network.out.weight)
    assert sizes == [(256, 12, 8), (128, 6, 4), (64, 3, 2)]


@pytest.mark.slow
@pytest.mark.usefixtures("blank_figures")
def test_task_diversity_sets_each_model_against_both_references(icl):
    small = [
        "train.steps=2",
        "model.width=8",
        "analyses.*.contexts=50",
        "analyses.error.lengths=[10]",
    ]
    flags = [part for setting in small for part in ("--set", setting)]
    assert icl("run", "regression/diversity", "--out", "out", *flags)[0] == 0
    results = pd.read_csv("out/results.csv")
    against = results.dropna(subset="against").groupby("experiment")["against"].agg(set)
    assert against["diversity"] == against["strategies"] == {"ideal", "ridge", "zero"}
    smallest = results.query("reference_for == 'pool=4' and metric == 'error'")
    error = smallest.set_index(["shift", "predictor"])["value"]
    assert error["none", "ideal"] < error["none", "ridge"]
    assert error["new_tasks", "ridge"] < error["new_tasks", "ideal"]
    assert Path("out/figures/diversity-linear-sweep.pdf").exists()
