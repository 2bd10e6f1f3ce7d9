"""Publish a study under results/: python scripts/publish.py STUDY TARGET [--scores] [--weights RUN]

Every copy has the study's report and its CSV tables, of which results.csv is compressed. With
--scores it is also a study folder, which `icl report` draws again and `icl run` goes on from. Its
scores are then rounded and compressed. They lose the probabilities that `context_length` keeps,
which would be nine tenths of its size, and so the copy has no `distance` from a reference.
"""

import argparse
import json
import lzma
import re
import shutil
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

from icl_lab.analyses.context_length import PROBABILITY
from icl_lab.report.write import write_report
from icl_lab.store.migrations.runs import migrate_run
from icl_lab.store.migrations.studies import rename_scores
from icl_lab.store.run_folder import RunFolder
from icl_lab.store.scores import record_path, write_checksum
from icl_lab.studies.plan import Member
from icl_lab.studies.study import Study, StudyFolder

TABLES = ("results.csv", "claims.csv", "evidence.csv", "gaps.csv")
FOLDERS = ("runs", "scores", "checksums", "fingerprints")
RUN_RECORDS = ("config.yaml", "metrics.csv", "run.json", "status.json")
CONTINUOUS = r"^(log_loss|error|confidence_.*|read_a|x\d+|sampler_(disagreement|effective_.*))$"
LONG_FRACTION = re.compile(r"\d+\.\d{6,}(e[-+]?\d+)?")


def publish(source: Path, target: Path, with_scores: bool, with_weights: list[str]) -> None:
    study = finished_part(Study.open(source))
    study.refuse_damaged_scores()
    with TemporaryDirectory() as scratch:
        copy = Path(scratch, "copy")
        copy_study(study, copy, with_weights)
        write_report(Study.open(copy))
        for table in (copy / name for name in TABLES if (copy / name).exists()):
            table.write_text(rounded(table.read_text("utf-8")), "utf-8")
        if not with_scores:
            empty_paths(copy / "results.csv")
        (copy / "results.csv.xz").write_bytes(lzma.compress((copy / "results.csv").read_bytes()))
        (copy / "results.csv").unlink()

        kept = ["report.html", "results.csv.xz", *TABLES, *["study.json", *FOLDERS] * with_scores]
        for part in FOLDERS:
            shutil.rmtree(target / part, ignore_errors=True)
        (target / "study.json").unlink(missing_ok=True)
        target.mkdir(parents=True, exist_ok=True)
        for name in kept:
            if (copy / name).exists():
                shutil.move(copy / name, target / name)


def finished_part(study: Study) -> Study:
    """Under `--seeds auto`, leave out each run's seeds from the first that is not yet scored."""
    unscored = [table.member for table in study.model_scores() if not table.exists()]

    def is_finished(member: Member) -> bool:
        later = (one for one in unscored if one.name == member.name)
        return all(member.config.seed < one.config.seed for one in later)

    if failed := [one for one in unscored if study.run(one).folder.status().state == "failed"]:
        raise SystemExit(f"{failed[0].label} failed, and leaving it out would bias the rest")
    if study.plan.adds_seeds:
        members = tuple(filter(is_finished, study.plan.members))
        study = replace(study, plan=study.plan.model_copy(update={"members": members}))
    if warning := study.incomplete_warning():
        raise SystemExit(warning)
    return study


def copy_study(study: Study, target: Path, with_weights: list[str]) -> None:
    if strangers := set(with_weights) - {member.name for member in study.plan.members}:
        raise SystemExit(f"{study.folder.path} has no run named {strangers.pop()}")
    for part in FOLDERS:
        (target / part).mkdir(parents=True)
    for member in study.plan.models:
        folder = study.run(member).folder.path
        (target / "runs" / folder.name).mkdir(parents=True, exist_ok=True)
        for name in (*RUN_RECORDS, *["weights.safetensors"] * (member.name in with_weights)):
            shutil.copy(folder / name, target / "runs" / folder.name)
        migrate_run(RunFolder(target / "runs" / folder.name))

    for path in {scores.path for scores in study.score_tables}:
        if record_path(path).exists():
            shutil.copy(record_path(path), target / "fingerprints")
        packed = target / "scores" / f"{path.name.removesuffix('.xz')}.xz"
        packed.write_bytes(lzma.compress(rounded(slimmed(path)).encode()))
    for path in (target / "scores").iterdir():
        write_checksum(path)
    copy = replace(study, folder=StudyFolder(target))
    rename_scores(copy)
    copy.save_plan()
    drop_indents(target / "study.json")


def drop_indents(path: Path) -> None:
    path.write_text(json.dumps(json.loads(path.read_text("utf-8"))), "utf-8")


def slimmed(scores: Path) -> str:
    """Return a table of scores without its probabilities, and with three digits of each
    continuous value. That moves a mean by far less than its interval."""
    table = pd.read_csv(scores, dtype=str, keep_default_na=False)
    table = table.loc[:, ~table.columns.str.startswith(PROBABILITY)]
    for column in table.filter(regex=CONTINUOUS):
        table[column] = table[column].map(lambda text: text and f"{float(text):.3g}")
    return str(table.to_csv(index=False, lineterminator="\n"))


def empty_paths(results: Path) -> None:
    """Empty the columns that point to runs and scores, in a copy that has neither."""
    table = pd.read_csv(results, dtype=str, keep_default_na=False)
    table.assign(run="", scores="").to_csv(results, index=False, lineterminator="\n")


def rounded(table: str) -> str:
    """Round the long fractions in a CSV text to five significant digits."""
    return LONG_FRACTION.sub(lambda number: f"{float(number[0]):.5g}", table)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("study", type=Path)
    parser.add_argument("target", type=Path)
    parser.add_argument("--scores", action="store_true", help="keep each prompt's scores")
    parser.add_argument("--weights", nargs="*", default=[], metavar="RUN", help="keep these too")
    arguments = parser.parse_args()
    publish(arguments.study, arguments.target, arguments.scores, arguments.weights)
