"""Finding the work in a study's folder that a change of the lab's own code has outdated."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from itertools import count
from pathlib import Path
from typing import Literal

from torch import Tensor

from icl_lab.config.settings import digest
from icl_lab.core import fingerprints
from icl_lab.runs.code_changes import keep_fingerprint, what_changed
from icl_lab.runs.run import Run
from icl_lab.store import files
from icl_lab.store.migrations.mends import is_outdated_by_a_mend
from icl_lab.store.migrations.prompts import upgraded_fingerprint
from icl_lab.store.scores import read_record, record_path, scores_of_runs, write_record
from icl_lab.studies.plan import Member
from icl_lab.studies.rescoring import first_scores_differ
from icl_lab.studies.score_table import ScoreTable
from icl_lab.studies.scoring import current_record
from icl_lab.studies.study import Study
from icl_lab.studies.subjects import TrainedModel

_Finding = Literal["same", "moved", "mended", "unknown"]


def set_aside_outdated(study: Study, checked: Collection[str] = ()) -> Iterator[str]:
    """Move the runs and scores that today's code would not give into a new folder under
    `outdated/`, so that they are done afresh, and yield what to tell the user. The work of the
    members with the labels `checked` is known to be current."""
    root = study.folder.path
    aside = next(path for n in count(1) if not (path := root / "outdated" / str(n)).exists())

    def set_aside(*paths: Path) -> None:
        for path in filter(Path.exists, paths):
            files.move(path, aside / path.relative_to(root))

    for member, change in _outdated_runs(study, checked):
        for scores in study.score_tables:
            if (config := scores.subject.network_config) and config.id == member.config.id:
                set_aside(scores.path, record_path(scores.path))
        set_aside(study.run(member).folder.path)
        yield f"{member.label} is moved to {aside} and trains again, since {change}"

    # A run that trains again may end at the same weights, which today's code reads otherwise.
    runs = (study.run(member) for member in study.plan.models)
    untrained = {run.config.id for run in runs if run.folder.recorded_status().state != "done"}
    for path in scores_of_runs(root / "scores", untrained):
        set_aside(path, record_path(path))

    outdated = _outdated_scores(
        table for table in study.score_tables if table.member.label not in checked
    )
    for scores in outdated:
        set_aside(scores.path, record_path(scores.path))
    if kinds := ", ".join(sorted({scores.evaluation.analysis.kind for scores in outdated})):
        yield (
            f"A change of the lab's code has outdated some scores of {kinds}. "
            f"They are moved to {aside}, and computed afresh"
        )


def _outdated_runs(study: Study, checked: Collection[str]) -> list[tuple[Member, str]]:
    """Return each outdated run with what has changed. A run without weights is judged by its other
    seeds, and comes before them, so that an interruption does not lose the evidence."""
    members = {
        study.run(member).folder.path: member
        for member in study.plan.models
        if member.label not in checked
        if not member.source and study.run(member).folder.config_path.exists()
    }
    changes = {path: change for path in members if (change := _check_run(Run.open(path)))}
    by_name = {members[path].full_name: change for path, change in changes.items()}
    unchecked = {
        path: f"for another seed, {by_name[member.full_name]}"
        for path, member in members.items()
        if member.full_name in by_name and not study.run(member).folder.has_weights()
    }
    return [(members[path], change) for path, change in (unchecked | changes).items()]


def _check_run(run: Run) -> str:
    """Return how today's code departs from a run's record, or nothing. A run without a fingerprint
    is validated again, which is slow, so one that passes is given a fingerprint for next time."""
    change, folder = what_changed(run), run.folder
    lacks_one = folder.has_weights() and not folder.fingerprint_path.exists()
    is_ours = not folder.path.is_symlink() and os.access(folder.path, os.W_OK)
    is_done = folder.recorded_status().state == "done"
    if not change and lacks_one and is_ours and is_done and not run.config.model.is_pretrained:
        keep_fingerprint(run)
    return change


def _outdated_scores(tables: Iterable[ScoreTable]) -> list[ScoreTable]:
    """Return the outdated tables, and bring the records of the others up to date."""
    findings: dict[Path, _Finding] = {}
    outdated: dict[Path, ScoreTable] = {}
    current = []
    for test in _by_test(tables):
        prompts = test[0].evaluation.fingerprint()
        for scores in test:
            if scores.path not in findings:  # runs share their references' tables
                findings[scores.path] = _check(scores, prompts)
            current.append((scores, current_record(scores, prompts)))
        # Where every table that could be computed again has moved, the prompts have.
        of_test = {findings[scores.path] for scores in test}
        prompts_moved = "moved" in of_test and "same" not in of_test
        for finding in ("unknown",) * prompts_moved + ("moved", "mended"):
            outdated |= {table.path: table for table in test if findings[table.path] == finding}
    for scores, record in current:
        stored = read_record(scores.path)
        if scores.path not in outdated and (not stored or stored.mends < record.mends):
            write_record(scores.path, record)
    return list(outdated.values())


def _by_test(tables: Iterable[ScoreTable]) -> list[list[ScoreTable]]:
    """Group the stored tables of scores by the prompts that their tests start with."""
    tests = defaultdict(list)
    for scores in filter(ScoreTable.exists, tables):
        keys = scores.evaluation.analysis.identity() | {"contexts": None}
        tests[digest([keys, scores.evaluation.prompts_key])].append(scores)
    return list(tests.values())


def _check(scores: ScoreTable, prompts: Tensor) -> _Finding:
    """Compare a table with today's `prompts` and code."""
    record = read_record(scores.path)
    if is_outdated_by_a_mend(scores, record):
        return "mended"
    if record and fingerprints.differ(upgraded_fingerprint(record.prompts, prompts), prompts):
        return "moved"
    if record and isinstance(scores.subject, TrainedModel):
        return "same"  # the run's own fingerprint vouches for the answers
    if (differs := first_scores_differ(scores)) is None:
        return "same" if record else "unknown"
    return "moved" if differs else "same"
