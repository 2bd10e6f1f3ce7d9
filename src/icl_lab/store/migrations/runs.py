"""Storing a run's folder in today's format."""

from dataclasses import replace

from icl_lab.config.files import read_yaml, to_yaml
from icl_lab.runs.run_file import stored_config
from icl_lab.store import files
from icl_lab.store.folder import FORMAT
from icl_lab.store.migrations.lineage import keys_with_ancestors
from icl_lab.store.run_folder import RunFolder


def migrate_run(folder: RunFolder) -> None:
    """Store what reading `folder` has to add. Nothing else may be writing to it. A checkpoint is
    left as it is, until training replaces it."""
    if not folder.config_path.exists() or (marker := folder.read_marker())["format"] == FORMAT:
        return
    _store_config(folder)
    _store_checksums(folder)
    folder.write_marker(**marker)


def _store_config(folder: RunFolder) -> None:
    config = keys_with_ancestors(folder)
    if not all(ancestor.get("data") for ancestor in config.get("ancestors", ())):
        config = folder.read_config()  # the folder of a lost ancestor may come back
    if config != read_yaml(folder.config_path):
        files.write_bytes(folder.config_path, to_yaml(config).encode())


def _store_checksums(folder: RunFolder) -> None:
    """Record the checksums of a finished run of release 0.1. A run that lacks a snapshot or the end
    of its curves gets none, or the complete files would be refused once they are restored."""
    status = folder.recorded_status()
    if status.state != "done" or status.checksums:
        return
    has_snapshots = stored_config(folder).train.snapshot_steps() <= set(folder.kept_steps())
    if has_snapshots and status.step in folder.metrics()["step"].tolist():
        for step in set(folder.kept_steps()) - {status.kept_step}:
            folder.weights(step)  # which refuses a file that is cut short
        folder.write_status(replace(status, checksums=folder.compute_checksums()))
