"""A study's `trained` key: models that are finished already, from runs, studies or the package."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from icl_lab.config.overrides import flatten
from icl_lab.errors import InputError, located
from icl_lab.runs.run import Run
from icl_lab.runs.saved_model import check_usable
from icl_lab.store.locating import TRAINED, from_folder, is_shipped, locate
from icl_lab.store.migrations.lineage import config_with_ancestors
from icl_lab.studies.best_over import with_best_candidates
from icl_lab.studies.plan import Member
from icl_lab.studies.study import Study, StudyFolder

UNNAMED = ""  # the key of folders that were listed without a name


def folders_by_name(trained: Any, folder: Path) -> dict[str, list[str]]:
    """Return the `trained` key as lists of folders by name. It may be a folder, a list of them, or
    names with either. Paths are relative to `folder`."""
    named = trained if isinstance(trained, Mapping) else {UNNAMED: trained}
    folders = {}
    for name, one_or_many in named.items():
        paths = one_or_many if isinstance(one_or_many, list) else [one_or_many]
        if not paths or not all(isinstance(path, str | int | Path) for path in paths):
            raise InputError(f"{_place(name)}: expected a folder or a list of folders")
        folders[name] = [from_folder(folder, str(path)) for path in paths]
    return folders


def trained_members(folders: Mapping[str, list[str]]) -> list[Member]:
    """Return a member for each model in the `folders`. Models of one name are the seeds of one
    run."""
    by_name: dict[str, list[Member]] = {}
    for given_name, paths in folders.items():
        with located(_place(given_name)):
            for member in _named(
                [model for path in paths for model in _members_at(path)], given_name
            ):
                check_usable(_run(member))
                _add_seed(by_name.setdefault(member.name.casefold(), []), member)
    return [member for seeds in by_name.values() for member in seeds]


def _place(name: str) -> str:
    return f"trained.{name}" if name else "trained"


def _members_at(path: str) -> Iterator[Member]:
    """Yield the models in one folder. A study's runs keep their names. A lone run has none yet,
    unless it is shipped."""
    folder, step = locate(path)
    if step is not None:
        raise InputError(f"{path}: give the folder alone, and the step as an analysis's snapshots")
    if not StudyFolder(folder.path).exists():
        if not folder.exists():
            raise InputError(f"{path} is not the folder of a run or of a study")
        name = path[len(TRAINED) :].strip().casefold() if is_shipped(path) else UNNAMED
        yield Member(name=name, config=Run.open(folder.path).config, source=folder.path)
        return
    study = with_best_candidates(Study.open(folder.path))
    if not study.plan.models:
        raise InputError(f"{path} is a study without a model")
    for member in study.plan.models:
        source = study.run(member).folder
        config = config_with_ancestors(member.config, source)
        yield Member(name=member.name, swept=member.swept, config=config, source=source.path)


def _named(members: list[Member], given_name: str) -> Iterator[Member]:
    """Give `members` their names. `given_name` replaces the name of one run, or is put before each
    name of a study's several."""
    has_several = len({member.name for member in members} - {UNNAMED}) > 1
    for member in members:
        if given_name:
            name = f"{given_name}/{member.name}" if has_several and member.name else given_name
        elif not (name := member.name):
            first = next(other for other in members if not _differences(member, other))
            name = first.name or _source(first).resolve().name
        yield member.model_copy(update={"name": name})


def _source(member: Member) -> Path:
    assert member.source
    return member.source


def _differences(member: Member, other: Member) -> list[str]:
    """Return the keys, but the seed, in which two models differ. That includes the test tasks,
    which are no part of a run's id."""
    ours, theirs = (
        flatten(config.identity_across_seeds()) | {"data.test": getattr(config.data, "test", None)}
        for config in (member.config, other.config)
    )
    return [key for key in ours | theirs if ours.get(key) != theirs.get(key)]


def _run(member: Member) -> Run:
    return Run(member.config, locate(str(_source(member)))[0])


def _add_seed(seeds: list[Member], member: Member) -> None:
    """Add `member` to the `seeds` of its run, unless its weights are there already. Raise
    InputError if it is no other seed of that run."""
    for earlier in seeds:
        both = f"{earlier.source} and {member.source}"
        if differing := _differences(earlier, member):
            raise InputError(
                f"{both} would be seeds of the run {member.name!r}, but differ in "
                f"{', '.join(differing)}. Name each, as in `trained: {{a: FOLDER, b: FOLDER}}`"
            )
        if earlier.config.seed == member.config.seed:
            digests = {_run(model).folder.recorded_status().digest for model in (earlier, member)}
            if earlier.config.parent != member.config.parent:
                raise InputError(
                    f"{both} have different parents, but are both seed {member.config.seed} of "
                    f"{member.name!r}. Train each with a `seed` of its own, or name each"
                )
            if len(digests) > 1:
                raise InputError(
                    f"{both} are both seed {member.config.seed} of {member.name!r}, with other "
                    "weights. They are not two seeds: leave one out"
                )
            return
    seeds.append(member.model_copy(update={"name": seeds[0].name}) if seeds else member)
