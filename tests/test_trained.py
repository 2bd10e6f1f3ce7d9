"""The models that ship with the lab."""

import json
import re
from pathlib import Path

import pandas as pd
import pytest

import icl_lab
from icl_lab.config.files import read_yaml
from icl_lab.papers import own_or_packaged
from icl_lab.runs.code_changes import what_changed
from icl_lab.runs.run import Run
from icl_lab.store.locating import SHIPPED, shipped_folders
from icl_lab.studies.study_file import read_study

RESULTS = Path(__file__).parent.parent / "results"
INDEX = read_yaml(SHIPPED / "index.yaml")


def test_all_are_listed_and_take_under_8_mb():
    assert set(INDEX) == set(shipped_folders())
    assert sum(path.stat().st_size for path in SHIPPED.rglob("*")) < 8e6


@pytest.mark.parametrize("name", INDEX)
def test_each_is_the_run_that_its_command_makes(name):
    study, run = re.fullmatch(r"icl run (\S+) .* its run (\S+)", INDEX[name]["command"]).groups()
    members = read_study(own_or_packaged(Path(study))).members
    made = next(member.config for member in members if member.name == run)
    assert Run.open(SHIPPED / name).config.id == made.id


@pytest.mark.parametrize("name", INDEX)
def test_each_answers_as_when_it_was_trained(name):
    run = Run.open(SHIPPED / name)
    assert (run.folder.fingerprint_path.exists(), what_changed(run)) == (True, "")


def test_one_answers_and_leaves_the_package_as_it_was():
    before = sorted(SHIPPED.rglob("*"))
    prompts = icl_lab.sample({"data": {"families": ["LC"]}}, 20, seed=7)
    model = icl_lab.load("Trained:Blended/Vanilla")
    answers = model.predict(prompts.x, prompts.y, prompts.queries)
    assert (answers.predictions == prompts.targets).double().mean() > 0.9
    assert sorted(SHIPPED.rglob("*")) == before


def test_its_own_prompts_can_be_sampled_and_answered(icl):
    _, lines, _ = icl("sample", "trained:regression/linear", "--count", 2)
    Path("prompts.jsonl").write_text(lines)
    _, answers, _ = icl("predict", "trained:regression/linear", "prompts.jsonl")
    prompt, answer = (json.loads(text.splitlines()[0]) for text in (lines, answers))
    assert answer["predictions"] == pytest.approx(prompt["targets"], abs=0.5)


def test_an_unknown_one_is_refused_with_the_nearest_name():
    with pytest.raises(icl_lab.InputError, match="did you mean 'blended/vanilla'"):
        icl_lab.load("trained:blended/vanila")


@pytest.mark.slow
@pytest.mark.usefixtures("blank_figures")
def test_each_gives_its_published_scores(tmp_path):
    study = read_yaml(RESULTS / "trained.yaml")
    del study["analyses"]["strategies"]  # the references take most of the time
    again = icl_lab.run(study, tmp_path, set={"analyses.*.references": []}, threads=1).table
    published = pd.read_csv(RESULTS / "trained/results.csv.xz").query("experiment != 'strategies'")
    assert set(again["predictor"]) == set(INDEX)
    keys = ["experiment", "predictor", "metric", "family", "split", "context_points"]
    scores = [
        table[table["metric"].isin(["accuracy", "error", "kl"]) & table["predictor"].isin(INDEX)]
        .sort_values(keys)["value"]
        .tolist()
        for table in (again, published)
    ]
    assert scores[0] == pytest.approx(scores[1], rel=2e-3)
