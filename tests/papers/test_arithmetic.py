from itertools import product

import pandas as pd
import pytest

from icl_lab.papers import study_file
from icl_lab.report.differences import differences
from icl_lab.studies.scoring import compute_scores
from icl_lab.studies.study import Study, StudyFolder
from icl_lab.studies.study_file import read_study
from icl_lab.training.hardware import Hardware

FOLDER = study_file("arithmetic", "cpu").parent
PUBLISHED = pd.read_csv(FOLDER / "published.csv")
ALL = set(product(range(10), repeat=2))
TASKS = {
    "train1": ALL,
    "train2": {(a, b) for a, b in ALL if a != 5},
    "train3": {task for task in ALL if 5 not in task},
    "tasks30": set(product(range(5), range(6))),
    "tasks42": set(product([0, 1, 2, 3, 4, 6], range(7))),
    "tasks56": set(product([0, 1, 2, 3, 4, 6, 7], range(8))),
    "tasks90": {(a, b) for a, b in ALL if a != 5},
}
PRESETS = "architectures wide-coefficients three-variables sixteen-shots words"


@pytest.fixture(scope="module")
def cells(arithmetic_smoke):
    return pd.read_csv(arithmetic_smoke / "results.csv").dropna(subset="paper_cell")


def test_smoke_fills_all_34_cells_once_each_with_an_interval(cells):
    assert sorted(cells["paper_cell"]) == sorted(PUBLISHED["paper_cell"])
    assert len(cells) == 34
    assert ((cells["ci_low"] <= cells["value"]) & (cells["value"] <= cells["ci_high"])).all()


def test_each_cell_is_answered_by_the_model_and_the_test_that_its_id_names(cells, arithmetic_smoke):
    configs = {member.name: member.config for member in Study.open(arithmetic_smoke).plan.members}
    for result in cells.itertuples():
        _, table, row, column = result.paper_cell.split(".")
        data, scores = configs[result.predictor].data, pd.read_csv(arithmetic_smoke / result.scores)
        assert (set(data.members), f"{data.shots}shot") == (TASKS[row], column)
        if table == "table3":
            assert result.value == pytest.approx((scores["read"] == scores["task"]).mean())
        else:
            tested = scores.query("split == 'test'")
            assert tested["task"].str.startswith("[5,").all()
            assert result.value == pytest.approx((tested["answer"] == tested["target"]).mean())


@pytest.mark.parametrize("profile", ["cpu", "paper"])
def test_the_full_profiles_have_the_tests_that_fill_smokes_cells(profile):
    plans = [read_study(study_file("arithmetic", name)) for name in ("smoke", profile)]
    smoke, full = ([(name, member.name) for name, member in plan.tests()] for plan in plans)
    assert full == smoke


@pytest.mark.parametrize("profile", ["smoke", "demo", "cpu", "paper"])
def test_only_smoke_is_marked_as_meaningless(profile):
    assert bool(read_study(study_file("arithmetic", profile)).caveat) == (profile == "smoke")


def test_the_paper_profile_is_as_published():
    assert not list(differences(read_study(study_file("arithmetic", "paper"))))


def test_the_report_flags_our_unlearned_models_and_the_papers(arithmetic_smoke, in_browser, cells):
    page = in_browser(arithmetic_smoke / "report.html")
    assert all(page["images"])
    assert (page["overflow"], page["published"]) == (0, 34)
    assert "† This model never learned" in page["text"]
    assert "‡ The published model" in page["text"]
    assert cells.query("predictor == 'train2-4shot'")["flag"].notna().all()


@pytest.mark.parametrize("name", PRESETS.split())
@pytest.mark.slow
@pytest.mark.usefixtures("blank_figures")
def test_a_packaged_study_runs_by_its_name(icl, name):
    contexts = 20 if name == "architectures" else 2  # its probe needs so many
    small = ["train.steps=2", "train.batch_size=2", "train.validations=1", "model.width=8"]
    small += ["train.validation_contexts=2", f"analyses.*.contexts={contexts}"]
    flags = [part for setting in small for part in ("--set", setting)]
    assert icl("run", f"arithmetic/{name}", "--out", "out", "--threads", 1, *flags)[0] == 0
    results = pd.read_csv("out/results.csv").query("experiment == 'exact_match'")
    assert set(results["split"]) == {"validation", "test", "familiar test"}


def test_the_paper_profile_runs_on_a_model_of_byt5s_shape(byt5, tmp_path):
    (tmp_path / "one.yaml").write_text(f"""
extends: {FOLDER / "paper.yaml"}
set:
  model.name: {byt5["model.name"]}
  data.examples: 20
  train: {{steps: 1, batch_size: 2, validations: 1, validation_contexts: 2}}
  analyses.*.contexts: 20
""")
    study = Study(read_study(tmp_path / "one.yaml"), StudyFolder(tmp_path / "out"))
    member = next(member for member in study.plan.members if member.name == "train2-4shot")
    study.run(member).train(Hardware("cpu", 1))
    for experiment, rows in (("exact_match", 40), ("probe", 2)):
        (table,) = (one for one in study.model_scores(experiment) if one.member is member)
        compute_scores(table)
        assert len(pd.read_csv(table.path)) == rows
