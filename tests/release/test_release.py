"""What release 0.1.0 stored gives the same in every later one. record.py wrote the folder 0.1.0/.

These tests use only the public API, the command and the stored files. Weights are never compared
by name, since names may change: a model is known by its answers and its activations.
"""

import io
import json
import runpy
import shutil
import sys
from contextlib import redirect_stdout
from pathlib import Path
from unittest import mock

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from safetensors.torch import load_file
from scipy import stats

import icl_lab
from icl_lab.config.overrides import assign

RECORDED = Path(__file__).with_name("0.1.0")
RUNS = yaml.safe_load((RECORDED / "runs.yaml").read_text())
PROMPTS = yaml.safe_load((RECORDED / "prompts.yaml").read_text())
STUDIES = sorted(path.stem for path in RECORDED.glob("studies/*.yaml"))
PAUSED_AT = 6
CLOSE = {"atol": 1e-5, "rtol": 1e-5}
# The changelog's upgrade steps, as a user would take them in each recorded study file.
UPGRADED_STUDIES = {
    "classes": {
        "base.train.muon_lr": 0.02,
        "runs.unordered.train.muon_lr": 0.015,
        "runs.unordered.model.query_share": 0.4,
    },
    "sums": {"base.train.muon_lr": 0.01},
}
# The scores that the changelog says are computed afresh: patching in the paired layout, and
# references that tie on an empty context.
MENDED_SCORES = {
    "classes": {"patching-e6d939b8adca-v1.csv", "context_length-majority-601ffb0dad3d-v2.1.csv"}
}


def run_file(name):
    keys = RUNS["runs"][name]
    if keys["model"].get("kind") == "set":  # the changelog's upgrade step
        keys = assign(keys, {"model.query_share": 0.4})
    return keys | {"train": RUNS["train"] | keys.get("train", {})}


def listed(analyses):
    return analyses.values() if isinstance(analyses, dict) else analyses


def command(*arguments):
    """What `icl ARGUMENTS` writes to standard output."""
    with (
        mock.patch.multiple(sys, argv=["icl", *arguments], excepthook=sys.excepthook),
        redirect_stdout(io.StringIO()) as output,
        pytest.raises(SystemExit, match=r"^0$"),
    ):
        runpy.run_module("icl_lab", run_name="__main__")
    return output.getvalue()


def sampled_lines(name):
    Path("run.yaml").write_text(yaml.safe_dump(PROMPTS[name] | {"train": {"batch_size": 4}}))
    return command("sample", "run.yaml", "--count", "6")


def sampled_tensors(name):
    prompts = icl_lab.sample(PROMPTS[name] | {"train": {"batch_size": 4}}, 12, seed=1, step=4)
    keys = ["x", "y", "clean_y", "queries", "targets"]
    if name.startswith("sums"):
        keys.append("tasks")
    return {key: getattr(prompts, key) for key in keys}


def behaviour(model, name, sites):
    """The model's answers, what each site holds, and the answers with each site halved."""
    prompts = icl_lab.sample(run_file(name), 4, seed=9)
    x, y = prompts.x[:2], prompts.y[:2]
    queries = prompts.x[2:, :2]

    def answer(predictor, points=None):
        answers = predictor.predict(x[:, :points], y[:, :points], queries)
        return answers.predictions if answers.logits is None else answers.logits

    found = {"answers": answer(model), "answers after one point": answer(model, 1)}
    for site in sites:
        found[f"site {site}"] = model.activations(site, x, y, queries)
        found[f"halved {site}"] = answer(model.with_hooks({site: lambda value: value / 2}))
    return found


def assert_same_behaviour(model, name, stage):
    recorded = load_file(f"expected/{name}/{stage}.safetensors")
    sites = [key.removeprefix("site ") for key in recorded if key.startswith("site ")]
    torch.testing.assert_close(behaviour(model, name, sites), recorded, equal_nan=True, **CLOSE)


def assert_same_table(found, recorded):
    """A later release may add columns, reword a sentence, and rename the files of scores."""
    recorded = recorded.drop(columns=["why", "rests_on_training", "scores"], errors="ignore")
    if "ci_low" in recorded and "flag" in recorded:
        recorded = with_mended_intervals(found, recorded)
    pd.testing.assert_frame_equal(found[recorded.columns], recorded, check_dtype=False, **CLOSE)


def with_mended_intervals(found, recorded):
    """As the changelog says: scores of 0 or 1 have Wilson's interval, nearly constant ones a wider
    one, and a sampler that failed gives no number."""
    ends = ["ci_low", "ci_high"]
    for index, row in found.iterrows():
        (low, high), hits = recorded.loc[index, ends], row["value"] * row["n"]
        is_mended = (row["ci_low"] < low and high <= row["ci_high"]) or low == high
        is_mended |= row["ci_low"] <= low and high < row["ci_high"]
        if 0 <= hits <= row["n"] > 0 and np.isclose(hits, round(hits)):
            wilson = stats.binomtest(round(hits), row["n"]).proportion_ci(method="wilson")
            is_mended |= np.allclose(list(row[ends]), wilson)
        if "sampled badly" in str(row["flag"]):
            recorded.loc[index, ["value", *ends]] = np.nan
        elif is_mended:
            recorded.loc[index, ends] = row[ends]
    return recorded


def assert_same_ending(folder, name):
    assert_same_behaviour(icl_lab.load(f"{folder}@16"), name, "ended")
    recorded = json.loads(Path(f"expected/{name}/ending.json").read_text())
    assert json.loads(Path(folder, "run.json").read_text())["id"] == recorded["id"]
    assert json.loads(Path(folder, "status.json").read_text())["kept_step"] == recorded["kept_step"]
    metrics = pd.read_csv(f"{folder}/metrics.csv")
    recorded = pd.read_csv(f"expected/{name}/metrics.csv")
    assert_same_table(metrics, recorded.assign(ci_low=recorded["ci_low"].clip(lower=0)))


@pytest.fixture
def recorded(tmp_path, monkeypatch, blank_figures):
    """Copies parts of the recording into a new current folder."""
    monkeypatch.chdir(tmp_path)
    shutil.copy(RECORDED / "plugin.py", tmp_path)

    def copy(*folders):
        for folder in folders:
            shutil.copytree(RECORDED / folder, folder)

    return copy


def skip_if_ids_differ(name):
    if "plugin" in name and sys.version_info[:2] != (3, 11):
        pytest.skip("a plug-in's hash is of its bytecode, which was recorded with Python 3.11")


@pytest.fixture(params=RUNS["runs"])
def run(request, recorded):
    skip_if_ids_differ(request.param)
    recorded("t5", f"runs/{request.param}", f"expected/{request.param}")
    return request.param


@pytest.fixture(params=STUDIES)
def study(request, recorded):
    skip_if_ids_differ(request.param)
    recorded(f"studies/{request.param}")
    keys = yaml.safe_load((RECORDED / f"studies/{request.param}.yaml").read_text())
    upgraded = assign(keys, UPGRADED_STUDIES.get(request.param, {}))
    for analysis in listed(upgraded["analyses"]):
        if "reference_contexts" in analysis:  # the changelog's step to keep the cheap references
            analysis["limit_all_references"] = True
    Path(f"studies/{request.param}.yaml").write_text(yaml.safe_dump(upgraded, sort_keys=False))
    return Path("studies", request.param)


@pytest.mark.parametrize("name", PROMPTS)
def test_a_run_file_gives_the_same_prompts(name, recorded):
    tensors = load_file(RECORDED / f"prompts/{name}.safetensors")
    torch.testing.assert_close(sampled_tensors(name), tensors, **CLOSE)

    lines = (RECORDED / f"prompts/{name}.jsonl").read_text().splitlines()
    for found, line in zip(sampled_lines(name).splitlines(), lines, strict=True):
        found, line = json.loads(found), json.loads(line)
        assert found.pop("text", None) == line.pop("text", None)
        torch.testing.assert_close({key: found[key] for key in line}, line, **CLOSE)


def test_stored_weights_give_the_same_answers_and_sites(run):
    runpy.run_path("plugin.py")
    model = icl_lab.load(f"runs/{run}@{PAUSED_AT}")
    sites = json.loads(Path(f"expected/{run}/ending.json").read_text())["sites"]
    assert [site for site in model.sites if site in sites] == sites
    assert_same_behaviour(model, run, "paused")


def test_an_unfinished_run_takes_the_same_ten_steps(run):
    folder = Path("runs", run)
    icl_lab.train(run_file(run), folder, threads=1, device="cpu", quiet=True)
    assert not (folder / "snapshots/2.safetensors").exists(), "it began again from step 0"
    assert_same_ending(folder, run)


def test_a_stored_study_opens_whole(study):
    results = icl_lab.Results(study)  # which warns of any scores that it cannot find
    for found, file in ((results.table, "results.csv"), (results.claims, "claims.csv")):
        written = io.StringIO(found.to_csv(index=False))
        assert_same_table(pd.read_csv(written), pd.read_csv(study / file))


@pytest.mark.slow
def test_a_stored_study_has_no_work_left_but_for_mended_scores(study, icl):
    def work():
        paths = [*study.glob("runs/*/weights.*"), *study.glob("runs/*/snapshots/*")]
        return {path: path.stat().st_mtime_ns for path in paths}

    def contents(paths):
        return sorted(path.read_bytes() for path in paths)

    before = work()
    code, _, messages = icl(
        "run", f"{study}.yaml", "--out", study, "--threads", 1, "--device", "cpu"
    )
    mended = MENDED_SCORES.get(study.name, set())
    assert (code, messages.count("done:"), work()) == (0, len(mended), before)
    set_aside = contents(study.glob("outdated/*/scores/*"))
    assert set_aside == contents(RECORDED / study / "scores" / name for name in mended)
    for file in ("results.csv", "claims.csv", "evidence.csv"):
        tables = [pd.read_csv(folder / file) for folder in (study, RECORDED / study)]
        if file == "results.csv":
            is_mended = tables[1]["scores"].str.removeprefix("scores/").isin(mended)
            tables = [one[~is_mended] for one in tables]
        assert_same_table(*tables)


@pytest.mark.slow
def test_a_program_that_uses_every_public_name_still_runs(recorded):
    with mock.patch.multiple(sys, argv=["program.py"], excepthook=sys.excepthook):
        program = runpy.run_path(str(Path(__file__).with_name("program.py")))
    assert program["table"]["experiment"].unique().tolist() == ["mean_answer"]
