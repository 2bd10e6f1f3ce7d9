"""Folders of format 1 open whole, and are stored as format 2 with nothing lost.

0.1.0/ and 161c7c0/ hold what those two releases wrote.
"""

import json
import os
import runpy
import shutil
import sys
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml

import icl_lab
from icl_lab.config.overrides import assign
from icl_lab.models.backbone import Block
from icl_lab.runs.config import RunConfig
from icl_lab.runs.run import Run
from icl_lab.store import files
from icl_lab.store.folder import FORMAT
from icl_lab.store.migrations.runs import migrate_run
from icl_lab.store.migrations.settings import upgraded_config, upgraded_plan
from icl_lab.store.migrations.studies import Migration
from icl_lab.store.run_folder import RunFolder
from icl_lab.store.scores import read_record, write_record
from icl_lab.studies.scoring import current_record
from icl_lab.studies.study import Study

FIRST, SECOND = (Path(__file__).with_name(name) for name in ("0.1.0", "161c7c0"))
QUIETLY = {"threads": 1, "device": "cpu", "quiet": True}
RESULT = ["experiment", "predictor", "metric", "value", "n"]
# What the lab records, where the other keys are settings with a default.
RECORDS = {"parent", "ancestors", "data_start", "templates", "by", "declared"}

pytestmark = pytest.mark.usefixtures("blank_figures")
needs_its_python = pytest.mark.skipif(
    sys.version_info[:2] != (3, 11), reason="their plug-ins' hashes are of Python 3.11's bytecode"
)


@pytest.fixture
def copy(tmp_path, monkeypatch):
    """Copies parts of a recording into a new current folder, and returns the first."""
    monkeypatch.chdir(tmp_path)

    def copy(recording, *parts):
        for part in parts:
            (shutil.copytree if (recording / part).is_dir() else shutil.copy)(
                recording / part, part
            )
        return Path(parts[0])

    return copy


def contents(folder, pattern="**/*"):
    paths = (path for path in folder.glob(pattern) if path.is_file() and path.name != ".lock")
    return {path.relative_to(folder): path.read_bytes() for path in paths}


def scores_in(folder):
    """The bytes of its tables of scores, whatever their names."""
    return sorted(contents(folder, "scores/*").values())


def formats(folder):
    markers = [*folder.glob("study.json"), *folder.glob("**/run.json")]
    return {json.loads(path.read_text())["format"] for path in markers}


def assert_same_results(folder, recorded):
    found, stored = icl_lab.Results(folder).table, pd.read_csv(recorded / "results.csv")
    pd.testing.assert_frame_equal(found[RESULT], stored[RESULT], check_dtype=False)


def assert_same_weights(folder, recorded):
    weights = (Run.open(path).predictor().network.state_dict() for path in (folder, recorded))
    torch.testing.assert_close(*weights, atol=1e-5, rtol=0)


@pytest.mark.parametrize("recorded", [FIRST / "studies/numbers", SECOND / "study"])
def test_reading_writes_nothing(recorded, copy, icl):
    runpy.run_path(str(SECOND / "plugin.py"))
    study = copy(recorded.parent, recorded.name)
    assert_same_results(study, recorded)
    assert icl_lab.Results(study).figures()
    assert icl("status", study)[0] == 0
    for run in study.glob("runs/*"):
        prompts = icl_lab.sample(run, 2)
        assert icl_lab.load(run).predict(prompts.x, prompts.y, prompts.queries).predictions.any()
    assert contents(study) == contents(recorded)


@pytest.mark.usefixtures("blank_figures")
def test_a_read_only_folder_is_reported_into_another(copy, icl, tmp_path, monkeypatch):
    study, report = copy(SECOND, "study"), tmp_path / "report"
    monkeypatch.setattr(os, "access", lambda path, mode: mode != os.W_OK)  # even for root
    code, _, message = icl("report", study)
    assert (code, "--out" in message) == (2, True)
    assert icl("report", study, "--out", report)[0] == 0
    values = pd.read_csv(report / "results.csv")["value"]
    assert list(values) == pytest.approx(list(icl_lab.Results(study).table["value"]), nan_ok=True)
    assert {"report.html", "figures", "tables"} <= {path.name for path in report.iterdir()}
    assert icl("report", study, "--out", study / "runs")[0] == 2
    assert contents(study) == contents(SECOND / "study")


@pytest.mark.parametrize(
    "name", ["mixers", "sums", "tokens", pytest.param("own", marks=needs_its_python)]
)
def test_a_paused_run_goes_on_however_its_parts_are_ordered_today(name, copy, monkeypatch):
    def build_backwards(block, *arguments, build=Block.__init__, **options):
        build(block, *arguments, **options)
        for module in (block, block.mixer):
            for key in reversed(list(module._modules)):
                module._modules[key] = module._modules.pop(key)

    monkeypatch.setattr(Block, "__init__", build_backwards)
    runpy.run_path(str(SECOND / "plugin.py"))
    run = copy(SECOND, f"paused/{name}")
    icl_lab.train(run / "config.yaml", run, **QUIETLY)
    assert formats(run) == {FORMAT}
    assert_same_weights(run, SECOND / "finished" / name)


@needs_its_python
def test_a_study_with_plugins_is_migrated_with_no_work_done_again(copy):
    study = copy(SECOND, "study", "study.yaml", "plugin.py")
    for _ in range(2):
        icl_lab.run("study.yaml", study, **QUIETLY)
        assert formats(study) == {FORMAT}
        assert scores_in(study) == scores_in(SECOND / "study")
        for work in ("runs/*/weights.*", "runs/*/snapshots/*", "runs/*/metrics.csv"):
            assert contents(study, work) == contents(SECOND / "study", work)
        assert_same_results(study, SECOND / "study")


@pytest.mark.slow
def test_a_kill_at_any_write_leaves_a_folder_that_opens_and_migrates(copy, monkeypatch):
    recorded = FIRST / "studies/numbers"

    def migrate(folder):
        Migration.of(study := Study.open(folder)).save()
        study.save_plan()

    migrate(whole := shutil.copytree(recorded, Path("whole")))
    assert formats(whole) == {FORMAT}
    changed = {path.name for path, _ in contents(recorded).items() - contents(whole).items()}
    renamed = {path.name for path in recorded.glob("scores/*")}
    assert changed == {"study.json", "run.json", "config.yaml", "status.json", *renamed}
    assert scores_in(whole) == scores_in(recorded)
    assert len(contents(whole, "checksums/*")) == len(contents(recorded, "scores/*"))

    # Each attempt gets one write further than the last, and is killed inside it.
    folder, replace_file = shutil.copytree(recorded, Path("killed")), Path.replace
    written = set()

    def replace_or_die(partial, target):
        if target not in written:
            written.add(target)
            raise KeyboardInterrupt
        return replace_file(partial, target)

    monkeypatch.setattr(Path, "replace", replace_or_die)
    while True:
        try:
            migrate(folder)
            break
        except KeyboardInterrupt:
            study = Study.open(folder)
            study.check_runs()
            assert (study.incomplete_warning(), study.damaged_scores()) == ("", {})
            assert all(Run.open(run).folder.weights() for run in folder.glob("runs/*"))
    assert len(written) > 6
    assert contents(folder) == contents(whole)
    assert_same_results(folder, recorded)


def test_a_renamed_table_keeps_its_records_and_no_other_stays_behind_it(copy):
    folder = copy(FIRST, "studies/numbers")
    table = next(one for one in Study.open(folder).model_scores() if one.experiment == "error")
    old, content = table.path, table.path.read_bytes()
    write_record(old, current_record(table, table.evaluation.fingerprint())._replace(mends=3))
    Migration.of(Study.open(folder)).save()
    assert (old.exists(), table.path.read_bytes(), read_record(table.path).mends) == (
        False,
        content,
        3,
    )

    # If the new one were set aside as outdated, a table under the old name would take its place.
    old.write_bytes(content.replace(b"1", b"2"))
    Migration.of(Study.open(folder)).save()
    assert (old.exists(), table.path.read_bytes()) == (False, content)
    assert [path.name for path in folder.glob("outdated/*/*")] == [old.name]


def test_a_migrated_run_notices_damage(copy):
    run = next(copy(FIRST, "studies/numbers").glob("runs/*"))
    migrate_run(RunFolder(run))
    lines = (run / "metrics.csv").read_text().splitlines(keepends=True)
    (run / "metrics.csv").write_text("".join(lines[:-1]))
    with pytest.raises(icl_lab.InputError, match="damaged"):
        Run.open(run).folder.check_files()


def test_a_snapshot_that_was_away_during_the_migration_is_found_again(copy):
    run = next(copy(FIRST, "studies/classes").glob("runs/*/snapshots")).parent
    steps = RunFolder(run).kept_steps()
    (run / "snapshots").rename("away")
    migrate_run(RunFolder(run))
    Path("away").rename(run / "snapshots")
    assert RunFolder(run).kept_steps() == steps


def test_a_finished_run_of_format_1_can_join_a_study_of_today(copy):
    keys = yaml.safe_load((SECOND / "finished/tokens/config.yaml").read_text())
    base = {section: keys[section] for section in ("data", "model", "train")}
    analysis = {"kind": "context_length", "contexts": 2, "lengths": [2], "references": []}
    study = {"base": assign(base, {"train.steps": 1}), "analyses": [analysis]}
    icl_lab.run(study, "out", **QUIETLY)
    run = Path("out/runs", RunConfig.parse(base).folder_name)
    shutil.copytree(SECOND / "finished/tokens", run)
    results = icl_lab.run(study | {"base": base}, "out", **QUIETLY)
    assert set(results.table["run"].dropna()) == {f"runs/{run.name}"}
    assert contents(run, "weights.*") == contents(SECOND / "finished/tokens", "weights.*")
    assert formats(Path("out")) == {FORMAT}


def test_running_a_study_again_gives_its_cheap_references_every_context(copy):
    def contexts():
        return set(icl_lab.Results(study).table.query("predictor == 'least_squares'")["n"])

    study = copy(FIRST, "studies/numbers", "studies/numbers.yaml")
    error = files.read_json(study / "study.json")["plan"]["analyses"]["error"]
    assert contexts() == {error["reference_contexts"]}
    icl_lab.run(f"{study}.yaml", study, **QUIETLY)
    assert contexts() == {error["contexts"]} != {error["reference_contexts"]}
    assert set(scores_in(study)) > set(scores_in(FIRST / study))


def keys_left_to_defaults(stored, settings):
    return set(type(settings).model_fields) - set(stored) - RECORDS


def test_no_stored_setting_takes_a_default():
    """After adding a key, give `store/migrations/settings.py` its value for stored settings."""
    for marker in Path(__file__).parent.glob("**/study.json"):
        stored, plan = (
            upgraded_plan(files.read_json(marker)["plan"]),
            Study.open(marker.parent).plan,
        )
        for name, analysis in plan.analyses.items():
            assert not keys_left_to_defaults(stored["analyses"][name], analysis)
    for path in Path(__file__).parent.glob("**/config.yaml"):
        stored, config = (
            upgraded_config(yaml.safe_load(path.read_text())),
            Run.open(path.parent).config,
        )
        for section in ("data", "model", "train"):
            settings = getattr(config, section)
            assert keys_left_to_defaults(stored[section], settings) <= settings.unused()


def test_a_stored_run_outlives_a_change_of_a_default(monkeypatch):
    run = Run.open(FIRST / "runs/classes-tuned-paired")
    model = type(run.config.model)
    try:
        with monkeypatch.context() as later:
            later.setattr(model.model_fields["conv"], "default", 4)
            model.model_rebuild(force=True)
            assert RunConfig.parse({}).model.conv == 4
            assert Run.open(run.folder.path).config == run.config
    finally:
        model.model_rebuild(force=True)
