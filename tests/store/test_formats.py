"""Folders that earlier formats left must open, whole, in every later release."""

import json
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch

from icl_lab.runs.run import Run


@pytest.fixture(params=sorted(Path(__file__).parent.glob("format-*")), ids=lambda path: path.name)
def old(request, tmp_path):
    return shutil.copytree(request.param, tmp_path / "old")


@pytest.mark.usefixtures("blank_figures")
def test_a_study_gives_its_results_again_with_nothing_left_to_do(old, icl):
    before = pd.read_csv(old / "study/results.csv")
    code, _, messages = icl("run", old / "study.yaml", "--out", old / "study")
    assert code == 0
    assert "done:" not in messages
    # The changelog says which intervals have changed, and tests/release holds the others.
    before = before.drop(columns=["ci_low", "ci_high", "scores"])
    pd.testing.assert_frame_equal(pd.read_csv(old / "study/results.csv")[before.columns], before)


def test_its_models_give_their_answers_again(old, icl):
    runs = list(old.glob("study/runs/*"))
    assert len(runs) == 3
    for run in runs:
        prompts = old / f"{Run.open(run).config.data.kind}.jsonl"
        found = icl("predict", run, prompts)[1].splitlines()
        for answer, line in zip(found, prompts.read_text().splitlines(), strict=True):
            for key, values in json.loads(answer).items():
                assert values == pytest.approx(json.loads(line)[key], abs=1e-5)


def test_an_unfinished_run_goes_on_to_the_weights_of_a_whole_one(old, icl):
    assert icl("train", old / "unfinished/config.yaml", "--out", old / "unfinished")[0] == 0
    run = Run.open(old / "unfinished")
    whole = Run.open(old / "study/runs" / run.config.folder_name)
    weights = (one.predictor().network.state_dict() for one in (run, whole))
    torch.testing.assert_close(*weights, atol=1e-4, rtol=0)
