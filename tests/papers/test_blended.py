from pathlib import Path

import pandas as pd
import pytest

from icl_lab.papers import own_or_packaged, study_file
from icl_lab.report.differences import differences
from icl_lab.runs.run import Run
from icl_lab.store.locating import locate
from icl_lab.studies.study import Study
from icl_lab.studies.study_file import read_study
from icl_lab.training.trainer import Trainer

PUBLISHED = pd.read_csv(study_file("blended", "cpu").with_name("published.csv"))
SETTINGS = {"setting1": ("LC", "CC"), "setting2": ("LC", "QC", "R")}


@pytest.fixture(scope="module")
def cells(smoke):
    return pd.read_csv(smoke / "results.csv").dropna(subset="paper_cell")


def test_smoke_fills_all_92_cells_once_each_with_an_interval(cells):
    assert len(cells) == 92
    assert dict(cells[["paper_cell", "metric"]].values) == dict(
        PUBLISHED[["paper_cell", "metric"]].values
    )
    assert ((cells["ci_low"] <= cells["value"]) & (cells["value"] <= cells["ci_high"])).all()


def test_each_cell_is_answered_by_the_model_and_the_test_that_its_id_names(cells, smoke):
    configs = {member.name: member.config for member in Study.open(smoke).plan.members}
    for result in cells.itertuples():
        _, table, row, column = result.paper_cell.split(".")
        if column == "mix":
            assert (result.predictor, result.family) == ("mix", "R" if row == "setting1" else "GQ")
            continue
        config = configs[result.predictor]
        found = config.data.families, config.data.regime
        assert config.data.blend_concentration is None
        if table in ("table2", "table3"):
            assert found == (SETTINGS["setting1" if table == "table2" else "setting2"], row)
            assert (result.family, result.flip) == (column, 0)
        elif table in ("table4", "table6"):
            assert found == (
                ((column,), "vanilla") if column.isupper() else (SETTINGS[row], column)
            )
            assert (result.family, result.flip) == ("R" if row == "setting1" else "GQ", 0)
        elif table == "table5":
            assert (*found, f"replace{result.replaced:.0f}") == (SETTINGS["setting1"], row, column)
        elif table == "table7":
            assert (found[0], result.family) == (SETTINGS[row[:8]], row[9:])
            assert f"{found[1]}-flip{100 * result.flip:.0f}" == column
        else:
            assert (found[0], config.model.layout) == (SETTINGS["setting1"], "interleaved")
            assert f"{found[1]}-{config.model.layers}x{config.model.heads}" == row
            assert f"top{result.top:.0f}" == column


def test_a_result_is_the_mean_of_its_kept_scores(cells, smoke):
    result = cells.set_index("paper_cell").loc["blended.table7.setting2-QC.noisy-flip20"]
    scores = pd.read_csv(smoke / result["scores"]).query("family == 'QC' and flip == 0.2")
    assert (scores["accuracy"].mean(), len(scores)) == (pytest.approx(result["value"]), result["n"])


@pytest.mark.parametrize("profile", ["cpu", "paper"])
def test_the_full_profiles_have_the_tests_that_fill_smokes_cells(profile):
    plans = [read_study(study_file("blended", name)) for name in ("smoke", profile)]
    smoke, full = ([(name, member.name) for name, member in plan.tests()] for plan in plans)
    assert full == smoke


@pytest.mark.parametrize("profile", ["smoke", "demo", "cpu", "paper"])
def test_only_smoke_is_marked_as_meaningless(profile):
    assert bool(read_study(study_file("blended", profile)).caveat) == (profile == "smoke")


def test_the_paper_profile_differs_only_in_the_head_studys_sizes():
    plan = read_study(study_file("blended", "paper"))
    assert [difference.setting for difference in differences(plan)] == [
        "model.layers",
        "model.heads",
    ]
    assert len({member.config.id for member in plan.members}) == len(plan.members) - 2


def test_the_rate_that_stands_beside_the_papers_is_the_scaled_one():
    plan = read_study(own_or_packaged(Path("blended/causal")))
    (rate,) = (one for one in differences(plan) if one.setting == "train.lr")
    assert rate.here == [("0.004", "")]


def test_the_paper_profile_builds_the_published_size_and_takes_steps():
    config = read_study(study_file("blended", "paper"), {"train.batch_size": 2}).members[0].config
    network = config.new_network()
    assert sum(weight.numel() for weight in network.layers.parameters()) == 8 * (
        12 * 256**2 + 13 * 256
    )
    trainer, before = Trainer(network, config.train, "fp32"), network.out.weight.clone()
    for step in (1, 2):
        trainer.advance(config.batch_at(step))
    assert not network.out.weight.equal(before)


@pytest.mark.parametrize(
    ("name", "column", "count"),
    [
        ("concentration", "predictor", 7),
        ("causal", "predictor", 8),  # six runs, `mix` and `tie`
        ("recipe", "predictor", 7),
        ("best", "predictor", 1),
    ],
)
@pytest.mark.slow
@pytest.mark.usefixtures("blank_figures")
def test_a_sweep_runs_by_its_name(icl, name, column, count):
    small = [
        "train.steps=2",
        "train.validations=1",
        "train.validation_contexts=2",
        "data.points=12",
    ]
    small += ["model.width=8", "analyses.*.contexts=2", "analyses.*.queries=2"]
    flags = [part for setting in small for part in ("--set", setting)]
    assert (
        icl("run", f"blended/{name}", "--out", "out", "--seeds", 1, "--threads", 1, *flags)[0] == 0
    )
    assert pd.read_csv("out/results.csv").dropna(subset="seed")[column].nunique() == count


def test_the_study_of_real_tables_trains_the_very_runs_that_are_shipped():
    plan = read_study(own_or_packaged(Path("blended/real")))
    ids = {member.name: member.config.id for member in plan.members if not member.config.seed}
    for name in ("vanilla", "blended"):
        assert ids[name] == Run.open(locate(f"trained:blended/{name}")[0].path).config.id
