"""Studies of models that are trained already, or of references alone."""

import json
from dataclasses import replace

import pandas as pd
import pytest

import icl_lab
from icl_lab import InputError
from icl_lab.config.overrides import assign
from icl_lab.runs.run import Run
from icl_lab.store.run_folder import RunFolder
from icl_lab.studies.study import Study, StudyFolder
from icl_lab.studies.study_file import read_study
from icl_lab.training.hardware import Hardware

ACCURACY = {"kind": "accuracy", "contexts": 30, "queries": 10, "references": ["majority", "knn"]}


@pytest.fixture(scope="module")
def days(tiny_keys, tmp_path_factory):
    """Monday has seeds 0 and 1 of two runs, and Tuesday seeds 1 and 2. Wednesday trains longer."""
    root = tmp_path_factory.mktemp("days")
    for day, seeds, steps in (("mon", [0, 1], 2), ("tue", [1, 2], 2), ("wed", [3], 3)):
        sweep = {"data.regime": ["vanilla", "blended"], "seed": seeds}
        plan = read_study({"base": assign(tiny_keys, {"train.steps": steps}), "sweep": sweep})
        study = Study(plan, StudyFolder(root / day))
        study.save_plan()
        for member in plan.members:
            study.run(member).train(Hardware("cpu", 1))
    return root


def seeds_by_name(trained):
    found = {}
    for member in read_study({"trained": trained}).members:
        found.setdefault(member.name, []).append(member.config.seed)
    return found


def vanilla_runs(folder):
    return [str(path) for path in sorted(folder.glob("runs/*vanilla*"))]


@pytest.mark.slow
def test_seeds_of_different_days_are_pooled_and_none_counts_twice(days, tmp_path, blank_figures):
    study = {"trained": [str(days / "mon"), str(days / "tue")], "analyses": [ACCURACY]}
    table = icl_lab.run(study, tmp_path / "both", threads=1, quiet=True).table
    ours = table.query("metric == 'accuracy' and family == 'LC' and reference_for.isna()")
    assert ours.groupby("data.regime")["seed"].agg(list).to_dict() == {
        "blended": [0, 1, 2],
        "vanilla": [0, 1, 2],
    }


def test_each_form_names_its_runs(days):
    monday, wednesday = str(days / "mon"), str(days / "wed")
    assert seeds_by_name(monday) == {"regime=vanilla": [0, 1], "regime=blended": [0, 1]}
    assert list(seeds_by_name({"short": monday, "long": wednesday})) == [
        f"{name}/regime={regime}" for name in ("short", "long") for regime in ("vanilla", "blended")
    ]
    runs = vanilla_runs(days / "mon") + vanilla_runs(days / "tue")
    assert seeds_by_name({"mine": runs}) == {"mine": [0, 1, 2]}
    assert list(seeds_by_name(runs).values()) == [[0, 1, 2]]


def test_runs_that_differ_are_never_pooled(days):
    with pytest.raises(InputError, match=r"would be seeds of .* differ in train\.steps"):
        seeds_by_name([str(days / "mon"), str(days / "wed")])


def test_one_seed_with_two_sets_of_weights_is_not_two_seeds(days, tmp_path):
    (path, _) = vanilla_runs(days / "mon")
    first = Run.open(days / path)
    other = Run(first.config, RunFolder(tmp_path / "again"))
    other.record([])
    other.folder.write_status(replace(first.folder.recorded_status(), digest="other"))
    with pytest.raises(InputError, match="both seed 0"):
        seeds_by_name([path, str(tmp_path / "again")])


def test_references_alone_score_as_beside_a_model_and_nothing_is_trained(
    tiny_keys, tmp_path, blank_figures
):
    tables = []
    for name, base in (("none", {"data": tiny_keys["data"], "model": "None"}), ("one", tiny_keys)):
        study = {"base": base, "analyses": [ACCURACY]}
        table = icl_lab.run(study, tmp_path / name, threads=1, quiet=True).table
        tables.append(table.dropna(subset="reference_for").reset_index()[["predictor", "value"]])
    assert set(tables[0]["predictor"]) == {"majority", "knn"}
    pd.testing.assert_frame_equal(*tables)
    assert not (tmp_path / "none/runs").exists()
    assert len(icl_lab.Results(tmp_path / "none").table) == len(tables[0])


@pytest.mark.parametrize(
    ("study", "cause"),
    [
        ({}, "neither a model nor an analysis"),
        ({"analyses": [{"kind": "accuracy", "references": []}]}, "nor a reference"),
        ({"analyses": [{"kind": "heads"}]}, "`model` is none"),
        ({"analyses": [{"kind": "over_training"}]}, "`model` is none"),
        ({"analyses": [{"kind": "patching"}]}, "`model` is none"),
        ({"analyses": [{"kind": "probe"}]}, "model"),
        ({"base": {"model": {"kind": None}}}, "unknown kind 'null'"),
        ({"set": {"train.steps": 5}, "analyses": [ACCURACY]}, "train would have no effect"),
    ],
)
def test_what_needs_a_model_is_refused(study, cause):
    with pytest.raises(InputError, match=cause):
        read_study({"base": {"model": "none"}} | study)


@pytest.mark.parametrize(
    ("data", "analysis", "reference", "metric"),
    [
        ({"points": 9}, {"kind": "accuracy", "flips": [0, 0.2]}, "knn", "accuracy"),
        ({"points": 9}, {"kind": "labels"}, "knn", "accuracy"),
        ({"points": 9}, {"kind": "context_length", "lengths": [2, 8]}, "knn", "accuracy"),
        ({"kind": "arithmetic", "shots": 1}, {"kind": "exact_match"}, "selector", "accuracy"),
    ],
)
def test_a_tests_own_prompts_give_others_the_studys_score(
    icl, tmp_path, blank_figures, data, analysis, reference, metric
):
    analysis = analysis | {"contexts": 30, "references": [reference]}
    study = {"base": {"data": data, "model": "none"}, "analyses": {"mine": analysis}}
    (tmp_path / "study.yaml").write_text(json.dumps(study))
    (tmp_path / "run.yaml").write_text(json.dumps({"data": data}))
    code, prompts, _ = icl("sample", "study.yaml", "--analysis", "MINE")
    assert code == 0
    (tmp_path / "prompts.jsonl").write_text(prompts)
    answers = icl("predict", f"{reference}:run.yaml", "prompts.jsonl")[1]
    rows = []
    for prompt, answer in zip(prompts.splitlines(), answers.splitlines(), strict=True):
        line, answered = json.loads(prompt), json.loads(answer)
        right = [a == b for a, b in zip(answered["predictions"], line["targets"], strict=True)]
        for query, chance in enumerate(answered.get("probabilities", ())):
            right[query] = 0.5 if chance == 0.5 else right[query]  # a tie earns its share
        rows.append(line["conditions"] | {"value": sum(right) / len(right)})
    conditions = [key for key in rows[0] if key != "value"]
    theirs = pd.DataFrame(rows).groupby(conditions)["value"].mean()
    table = icl_lab.run(study, tmp_path / "out", threads=1, quiet=True).table
    ours = table[table["metric"] == metric].set_index(conditions)["value"]
    assert theirs.to_dict() == pytest.approx(ours.to_dict())


def test_two_functions_each_give_their_targets(icl, tmp_path):
    study = {"base": {"data": {"points": 9}}, "analyses": [{"kind": "mixture", "contexts": 2}]}
    (tmp_path / "study.yaml").write_text(json.dumps(study))
    lines = icl("sample", "study.yaml", "--analysis", "mixture")[1].splitlines()
    first, _, second, _ = map(json.loads, lines)
    assert [line["conditions"]["targets_of"] for line in (first, second)] == ["LC", "CC"]
    assert first["queries"] == second["queries"]
    assert first["targets"] != second["targets"]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--analysis", "heads"], "no prompts to write"),
        (["--analysis", "sean"], "did you mean 'seen'"),
        (["--analysis", "noise-*"], "fits several"),
        (["--analysis", "seen", "--seed", 1], "would have no effect"),
        ([], "give --count"),
    ],
)
def test_sample_says_what_it_cannot_write(icl, arguments, cause):
    code, output, messages = icl("sample", "blended/smoke", *arguments)
    assert (code, output, cause in messages) == (2, "", True)
