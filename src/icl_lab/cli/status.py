"""What `icl status` prints."""

from pathlib import Path

from icl_lab.cli.columns import print_columns
from icl_lab.store.files import plain_or_compressed
from icl_lab.store.status import FolderWithStatus, StudyIndex


def show_status(folder: Path) -> None:
    """Print the state of each run, and how many tests are scored."""
    index = StudyIndex.read(folder) or _index_from_plan(folder)
    rows = [["run", "seed", "state", "step", "folder", ""]]
    for run in index.runs:
        status = FolderWithStatus(path := folder / run.folder).status()
        note = status.error
        if run.has_goal and status.state == "done":
            note = "met its goal" if status.goal_step else "never met its goal"
        step = f"{status.step}/{run.steps}"
        rows.append([run.name, str(run.seed), status.state, step, str(path), note])
    print_columns(rows)
    if scored := [_exists(table.path_in(folder)) for table in index.model_scores]:
        print(f"\nAnalyses of a run scored: {sum(scored)} of {len(scored)}")
    if scored := [_exists(folder / path) for path in index.reference_scores]:
        print(f"References scored: {sum(scored)} of {len(scored)}")


def _exists(table: Path) -> bool:
    return plain_or_compressed(table).exists()


def _index_from_plan(folder: Path) -> StudyIndex:
    from icl_lab.studies.study import Study  # which loads torch

    return Study.open(folder).index()
