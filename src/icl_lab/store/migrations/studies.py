"""Resuming the work in a folder that an earlier release began."""

import os
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self, TypeVar

from icl_lab.errors import DamagedError, InputError
from icl_lab.plugins.record import UsesPlugins
from icl_lab.store import files
from icl_lab.store.folder import FORMAT
from icl_lab.store.migrations.plugin_hashes import find_aliases
from icl_lab.store.migrations.runs import migrate_run
from icl_lab.store.migrations.score_names import earlier_paths
from icl_lab.store.run_folder import RunFolder
from icl_lab.store.scores import (
    checksum_path,
    read_record,
    record_path,
    write_checksum,
    write_record,
)
from icl_lab.studies.plan import Plan
from icl_lab.studies.score_table import ScoreTable
from icl_lab.studies.study import Study
from icl_lab.studies.subjects import Ceiling

ALIASES = "aliases.json"
# Under their earlier names, the tables of these analyses had a fingerprint of other prompts. So
# had that of a ceiling which only some suites have.
FINGERPRINTED_OTHERWISE = ("attention", "identifiability", "labels", "patching", "probe")

Part = TypeVar("Part", bound=UsesPlugins)


@dataclass(frozen=True)
class Migration:
    """A study, adjusted to resume in its stored folder. Making one only reads, and `save` writes.

    Run ids and the names of scores hash the code of plug-ins. So a plug-in that has not changed
    keeps the hash under which the folder knows it, and none of its work is done again.
    """

    study: Study
    aliases: dict[str, str]  # from today's hash of a plug-in to the folder's

    @classmethod
    def of(cls, study: Study) -> Self:
        folder = study.folder
        if not (study.plan.code and folder.exists()):
            return cls(study, {})
        path = folder.path / ALIASES
        saved = files.read_json(path) if path.exists() else None
        aliases = find_aliases(Study.open(folder.path).plan.codes, saved)
        return cls(replace(study, plan=_with_aliases(study.plan, aliases)), aliases)

    def save(self) -> None:
        """Store all but the folder's own marker, which the work that follows writes."""
        folder = self.study.folder
        if self.aliases:  # the match is made once and kept, so that every later edit shows
            files.write_json(folder.path / ALIASES, self.aliases)
        for path in folder.path.glob("runs/*"):
            _migrate_if_finished(RunFolder(path))
        if folder.exists() and folder.read_marker()["format"] < FORMAT:
            self._store_checksums()
        rename_scores(self.study)

    def _store_checksums(self) -> None:
        for path, table in {table.path: table for table in self.study.score_tables}.items():
            if path.exists():
                with suppress(DamagedError):  # the study sets such a table aside
                    table.check_intact()
                    write_checksum(path)


def rename_scores(study: Study) -> None:
    """Give today's names to the tables that the plan calls for. Any others keep theirs, and are
    found under them. Each is whole under its new name before the old one goes."""
    heirs: dict[Path, list[ScoreTable]] = defaultdict(list)
    for planned in study.score_tables:
        for old in earlier_paths(
            planned.evaluation, planned.subject, planned.member.config, planned.directory
        ):
            heirs[old].append(planned)
    for old, tables in heirs.items():
        content, is_kept = old.read_bytes(), False
        for table in tables:
            if not (new := files.plain_or_compressed(table.directory / table.name)).exists():
                new = new.with_name(new.name + files.COMPRESSED * (old.suffix == files.COMPRESSED))
                _copy_records(old, new, table)
                files.write_bytes(new, content)
            is_kept |= new.read_bytes() == content
        for record in (checksum_path(old), record_path(old)):
            record.unlink(missing_ok=True)
        if is_kept:
            files.with_retries(old.unlink)
        else:  # runs that now share a table each had their own, and rounding parted those
            files.move(old, study.folder.path / "outdated" / "duplicates" / old.name)


def _copy_records(old: Path, new: Path, table: ScoreTable) -> None:
    for path_of in (checksum_path, record_path):
        if path_of(old).exists():
            files.write_bytes(path_of(new), path_of(old).read_bytes())
        else:
            path_of(new).unlink(missing_ok=True)
    is_partial = isinstance(table.subject, Ceiling) and not all(table.subject.by_suite)
    is_other = is_partial or table.evaluation.analysis.kind in FINGERPRINTED_OTHERWISE
    if is_other and (record := read_record(new)):
        write_record(new, record._replace(prompts=table.evaluation.fingerprint()))


def _migrate_if_finished(folder: RunFolder) -> None:
    """Migrate a finished run in place. An unfinished one is migrated by the job that trains it,
    which holds its lock. A link to a run elsewhere, or a read-only run, is left as it is."""
    if folder.path.is_symlink() or not os.access(folder.path, os.W_OK):
        return
    with suppress(InputError):  # a damaged run is refused where it is used
        if folder.exists() and folder.recorded_status().state == "done":
            migrate_run(folder)


def _with_aliases(plan: Plan, aliases: Mapping[str, str]) -> Plan:
    """Return `plan` with the folder's hashes. A run under `trained` keeps those that it has."""

    def renamed(part: Part) -> Part:
        code = {key: aliases.get(value, value) for key, value in part.code.items()}
        return part.model_copy(update={"code": code})

    members = tuple(
        part if part.source else part.model_copy(update={"config": renamed(part.config)})
        for part in plan.members
    )
    analyses = {name: renamed(part) for name, part in plan.analyses.items()}
    return plan.model_copy(update={"members": members, "analyses": analyses})
