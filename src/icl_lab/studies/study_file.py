"""Reading a study file, and expanding it into a plan."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping
from itertools import product
from numbers import Integral
from pathlib import Path
from typing import Any, NamedTuple

from pydantic import Field, field_validator

from icl_lab.analyses.base import Analysis
from icl_lab.analyses.kinds import parse_analysis
from icl_lab.analyses.steps_to_goal import StepsToGoal
from icl_lab.config.files import Source, read_source
from icl_lab.config.names import matches, select
from icl_lab.config.overrides import assign, canonical_path, flatten, merge
from icl_lab.errors import InputError, located, unknown
from icl_lab.plugins.loading import load_listed
from icl_lab.references.external import template_files
from icl_lab.runs.config import RunConfig
from icl_lab.runs.run_file import parse_run
from icl_lab.runs.unused_keys import check_unused_keys
from icl_lab.runs.validation import loss_metric
from icl_lab.store.locating import with_paths_from
from icl_lab.studies.identical_runs import check_named_runs, check_sweep
from icl_lab.studies.parameter_matching import with_parameters
from icl_lab.studies.plan import Member, Plan, Presentation
from icl_lab.studies.published import read_published
from icl_lab.studies.references import folders_of_runs, with_models, with_templates
from icl_lab.studies.seeds import AUTO, Seeds, at_first_look
from icl_lab.studies.slurm.settings import SlurmSettings
from icl_lab.studies.trained import folders_by_name, trained_members

MAX_RUNS = 5000
MAX_EXTENDS = 8
LONGEST_SPELLED = 40  # characters of a swept list in a run's name
ANALYSES, SLURM = "analyses.", "slurm."

Keys = dict[str, Any]


class _NamedFiles(NamedTuple):
    """Where the files lie that references name. A reference keeps its name as it was written."""

    templates: dict[str, Path]
    runs: dict[str, str]


class StudyFile(Presentation):
    """The keys of a study file, as it is written."""

    extends: str = Field(
        "",
        description="Another study file, whose keys this one's are laid over. Its path is relative "
        "to this file.",
    )
    base: Keys | None = Field(
        None, description="The keys of a run file, which all runs start from."
    )
    sweep: dict[str, list[Any]] = Field(
        {},
        description="Paths of keys, such as `model.width`, each with a list of values. Every "
        "combination is a run.",
    )
    runs: dict[str, Keys | None] = Field({}, description="Named runs, as changes to the base.")
    best_over: dict[str, list[Any]] = Field(
        {},
        description="Paths under `train` or `model` with lists of values. Every run is trained at "
        "each combination, and reported at the one of least validation loss or, with a goal, "
        "the one that meets it soonest.",
    )
    match_parameters: int | None = Field(
        None,
        ge=1,
        le=10**9,
        description="Resize every model to within 5% of so many parameters: by `model.mlp_width`, "
        "or without an MLP by `model.width`.",
    )
    trained: dict[str, list[str]] = Field(
        {},
        description="Finished models, which are copied in and tested: the folder of a run or of a "
        "study, `trained:NAME`, a list of these, or names with any of those. Seeds are pooled.",
    )
    plugins: tuple[str, ...] = Field(
        (), description="Python files with your own families, models, predictors and analyses."
    )
    repeat: tuple[str, ...] = Field(
        ("*",),
        description="The names of the runs that get more than one seed. `*` stands for any text.",
    )
    analyses: dict[str, Keys] = Field(
        {}, description="The tests to run: a list of analyses, or a mapping from names to analyses."
    )
    slurm: SlurmSettings = Field(SlurmSettings(), description="The settings of `--executor slurm`.")
    set: Keys = Field(
        {}, description="Paths of keys with values. They are applied last, as `--set` is."
    )

    @field_validator("analyses", mode="before")
    @classmethod
    def _name_listed_analyses(cls, given: Any) -> Any:
        """Name the analyses of a list by their kinds: accuracy, accuracy-2, ..."""
        if not isinstance(given, list):
            return given or {}
        named, seen = {}, Counter[str]()
        for keys in given:
            kind = parse_analysis(keys).kind
            seen[kind] += 1
            named[kind if seen[kind] == 1 else f"{kind}-{seen[kind]}"] = keys
        return named


def read_study(
    source: Source, overrides: Mapping[str, Any] | None = None, seeds: Seeds = None
) -> Plan:
    """Read a study file into a plan, and check all that can be checked before any work. `overrides`
    win over everything."""
    is_auto = isinstance(seeds, str) and seeds.casefold() == AUTO
    if not (seeds is None or is_auto or (isinstance(seeds, Integral) and seeds >= 1)):
        raise InputError(f"seeds is `auto` or a whole number of at least 1, not {seeds}")
    seed_count = None if isinstance(seeds, str) else seeds
    named = _NamedFiles({}, {})
    content, name = _read_with_ancestors(source, named)
    named.runs.update(folders_of_runs(overrides, Path()))
    with located(f"{name} with --set" if overrides else name):
        study = StudyFile.parse(content)
        for_runs: Keys = {}
        for_analyses: Keys = {}
        for_slurm: Keys = {}
        targets = {ANALYSES: for_analyses, SLURM: for_slurm}
        for key, value in [*flatten(study.set).items(), *flatten(overrides or {}).items()]:
            target = targets.get("".join(key.casefold().partition(".")[:2]), for_runs)
            target.pop(canonical_path(key), None)  # so that the later one is also applied later
            target[canonical_path(key)] = value
        trained = trained_members(study.trained)
        members = list(_members(study, for_runs, seed_count, [member.name for member in trained]))
        if not study.paper:  # whose smaller profiles make many runs alike
            check_named_runs(members, study.runs)
        taken = {member.name.casefold() for member in members}
        for member in trained:
            if member.name.casefold() in taken:
                raise InputError(f"trained.{member.name}: another run has this name")
        members += trained
        presentation = {key: getattr(study, key) for key in Presentation.model_fields}
        analyses = _with_steps_to_goal(_analyses(study, for_analyses, named, members), members)
        slurm = assign({"slurm": study.slurm.model_dump()}, for_slurm)
        work = {"members": members, "analyses": analyses}
        plan = Plan.parse({**presentation, **slurm, **work})
        return at_first_look(plan, study.repeat) if is_auto else plan


def _with_steps_to_goal(
    analyses: dict[str, Analysis], members: list[Member]
) -> dict[str, Analysis]:
    """Put the analysis of the runs that have a goal first, unless the study lists it itself."""
    runs = dict.fromkeys(member.name for member in members if member.config.train.stop_at)
    if not runs or any(isinstance(one, StepsToGoal) for one in analyses.values()):
        return analyses
    added = StepsToGoal(runs=tuple(runs), title="Steps to the goal")
    if added.kind in analyses:
        raise InputError(f"analyses.{added.kind}: the results of train.stop_at take this name")
    return {added.kind: added, **analyses}


def title_of(source: Source) -> str:
    return str(_read_with_ancestors(source, _NamedFiles({}, {}))[0].get("title", ""))


def _read_with_ancestors(source: Source, named: _NamedFiles, depth: int = 0) -> tuple[Keys, str]:
    """Return a study file's keys laid over those that it extends, and its name for messages.

    Each file's paths are relative to its own folder. Those that its references name are added to
    `named`.
    """
    content, name, folder = read_source(source)
    if depth > MAX_EXTENDS:
        raise InputError(f"{name}: extends goes round in a circle, or over {MAX_EXTENDS} deep")
    content = with_paths_from(folder, content)
    paper, trained, parent = map(content.get, ("paper", "trained", "extends"))
    for key, value in paper.items() if isinstance(paper, dict) else ():
        if key.casefold() == "published" and isinstance(value, str | Path):
            content["paper"] = paper | {key: read_published(folder / value)}
    if trained is not None:
        with located(name):
            content["trained"] = folders_by_name(trained, folder)
    inherited = (
        _read_with_ancestors(folder / parent, named, depth + 1)[0]
        if isinstance(parent, str)
        else {}
    )
    named.templates.update({file: folder / file for file in template_files(content)})
    named.runs.update(folders_of_runs(content, folder))
    with located(name):
        load_listed(content.pop("plugins", None), folder)
    return merge(inherited, content), name


def _members(
    study: StudyFile, overrides: Keys, seed_count: int | None, trained: list[str]
) -> Iterator[Member]:
    """Yield a member for each run, `best_over` candidate and seed that the study trains."""
    overridden = set(map(str.casefold, overrides))
    sweep = {canonical_path(key): values for key, values in study.sweep.items()}
    sweep = {key: values for key, values in sweep.items() if key.casefold() not in overridden}
    for key, values in sweep.items():
        if not values:
            raise InputError(f"sweep.{key}: the list is empty")
    swept_seeds = sweep.pop("seed", [])
    kinds_of_run = math.prod(map(len, sweep.values())) + len(study.runs)
    best_over = _best_over(study, overridden)
    kinds_of_run *= math.prod(map(len, best_over.values()))
    if kinds_of_run * (seed_count or len(swept_seeds) or 1) > MAX_RUNS:
        raise InputError(f"this study has more than {MAX_RUNS:,} runs")

    variations: list[tuple[str, Keys, Keys]] = []  # name, changes to the base, swept values
    if sweep or not (study.runs or (study.trained and study.base is None)):
        for combination in product(*sweep.values()):
            swept = dict(zip(sweep, combination, strict=True))
            variations.append((_sweep_name(swept, sweep), swept, swept))
    variations += [(name, changes or {}, {}) for name, changes in study.runs.items()]
    for name, count in Counter(name.casefold() for name, _, _ in variations).items():
        if count > 1:
            raise InputError(f"two runs are named {name!r}: is a swept value listed twice?")
    with located("repeat"):
        names = [*(name for name, _, _ in variations), *trained]
        repeated = set(select("run", names, study.repeat))

    configs, everything = [], []  # the first candidate of each run, and all of them
    varied: set[str] = set()
    for name, changes, swept in variations:
        with located(f"run {name}"):
            keys = assign(assign(assign({}, study.base or {}), changes), overrides)
            candidates = _candidates(study, best_over, changes, overrides)
            configs.append(config := candidates[0][1])
            everything += [candidate for _, candidate in candidates]
            varied.update(path for values, _ in candidates for path in values)
            seeds = [parse_run(merge(keys, {"seed": seed})).seed for seed in swept_seeds]
        if len(set(seeds)) < len(seeds):
            raise InputError("sweep.seed: a seed is listed twice")
        if not seeds or "seed" in map(str.casefold, changes):
            seeds = [config.seed]
        if seed_count:
            seeds = [*seeds, *range(max(seeds) + 1, max(seeds) + seed_count)][:seed_count]
        is_repeated = name in repeated and config.has_model
        resolved = flatten(config.model_dump(mode="json"))
        shown = {key: _as_text(resolved.get(key, value)) for key, value in swept.items()}
        for (chosen, candidate), seed in product(candidates, seeds if is_repeated else seeds[:1]):
            seeded = candidate.model_copy(update={"seed": seed})
            yield Member(name=name, swept=shown, candidate=chosen, config=seeded)
    check_unused_keys(everything)
    check_sweep(sweep, configs)
    for path in sorted(best_over.keys() - varied):
        raise InputError(f"best_over.{path} would have no effect: its values give the same runs")
    for_new_runs = {
        "match_parameters": study.match_parameters,
        "sweep.seed": swept_seeds,
        "--seeds": seed_count,
        "repeat": "repeat" in study.model_fields_set,
    }
    idle = [*overrides, *(key for key, is_set in for_new_runs.items() if is_set)]
    if idle and not configs:
        raise InputError(
            f"{idle[0]} would have no effect: every run is under `trained`, and keeps the settings "
            "that it was trained with. To test it on other data, give an analysis `data`"
        )


def _best_over(study: StudyFile, overridden: set[str]) -> dict[str, list[Any]]:
    paths = {canonical_path(path): values for path, values in study.best_over.items()}
    for path, values in paths.items():
        if not path.casefold().startswith(("train.", "model.")):
            raise InputError(
                f"best_over.{path}: only keys of train and model can be chosen on validation"
            )
        if not values:
            raise InputError(f"best_over.{path}: the list is empty")
    return {path: values for path, values in paths.items() if path.casefold() not in overridden}


def _candidates(
    study: StudyFile, best_over: dict[str, list[Any]], changes: Keys, overrides: Keys
) -> list[tuple[Keys, RunConfig]]:
    """Return one run's distinct configs, each with the values of `best_over` that set it apart."""
    by_id: dict[str, tuple[Keys, RunConfig]] = {}
    for combination in product(*best_over.values()):
        values = dict(zip(best_over, combination, strict=True))
        keys: Keys = {}
        for layer in (study.base or {}, values, changes, overrides):
            keys = assign(keys, layer)
        config = parse_run(keys)
        if study.match_parameters and config.has_model:
            config = parse_run(with_parameters(keys, study.match_parameters))
        by_id.setdefault(config.id, ({key: _as_text(values[key]) for key in values}, config))
    validations = {
        (
            config.model.kind,
            config.model.is_causal
            or config.model.form,  # whether its loss is of one length, or all
            config.model.trained_context(config.data.context_points),
            config.train.validation_contexts,
            loss_metric(config.train),
            config.train.stop_at,
        )
        for _, config in by_id.values()
    }
    if len(validations) > 1:
        raise InputError(
            "best_over compares validation losses, so its candidates need the same model.kind, "
            "model.query_share, train.loss, train.stop_at and train.validation_contexts"
        )
    varied = [key for key in best_over if len({values[key] for values, _ in by_id.values()}) > 1]
    return [({key: values[key] for key in varied}, config) for values, config in by_id.values()]


def _sweep_name(swept: Keys, sweep: dict[str, list[Any]]) -> str:
    """Name a swept run, such as `regime=vanilla width=32`. A path is cut to its last key, where
    that is clear. Lists or mappings that are too long to read go by their place in the sweep, as in
    `tasks=#2`."""
    last_keys = Counter(path.rpartition(".")[2] for path in swept)
    parts = []
    for path, value in swept.items():
        key = path.rpartition(".")[2]
        nested = [item for item in sweep[path] if isinstance(item, list | dict)]
        is_long = value in nested and max(len(_as_text(item)) for item in nested) > LONGEST_SPELLED
        shown = f"#{sweep[path].index(value) + 1}" if is_long else _as_text(value)
        parts.append(f"{key if last_keys[key] == 1 else path}={shown}")
    return " ".join(parts) or "base"


def _as_text(value: Any) -> Any:
    """Return a swept value as one field of a table. Numbers stay numbers."""
    if isinstance(value, list):
        return "+".join(str(_as_text(item)) for item in value)
    if isinstance(value, dict):
        return ",".join(f"{key}:{_as_text(item)}" for key, item in value.items())
    return "null" if value is None else value


def analysis_targets(analyses: Mapping[str, Analysis], path: str) -> tuple[list[str], str]:
    """Return the names of the analyses, and the key, that `analyses.NAME.key` means. NAME may be a
    kind, or hold `*` or a dot, and the key may be a path, such as `options.by`."""
    parts = path[len(ANALYSES) :].split(".")
    for count in reversed(range(1, len(parts))):
        pattern = ".".join(parts[:count])
        if names := [
            n for n, a in analyses.items() if matches(n, pattern) or a.kind.casefold() == pattern
        ]:
            return names, ".".join(parts[count:])
    return [], parts[-1]


def _analyses(
    study: StudyFile, overrides: Keys, named: _NamedFiles, members: list[Member]
) -> dict[str, Analysis]:
    analyses = {}
    for name, keys in study.analyses.items():
        with located(ANALYSES + name):
            analyses[name] = parse_analysis(keys)
    for path, value in overrides.items():
        with located(path):
            names, key = analysis_targets(analyses, path)
            if path.count(".") < 2:
                raise InputError("expected analyses.NAME.key")
            if not names:
                raise unknown("analysis", path.split(".")[1], ["*", *analyses])
            # Of several analyses, those that have the key. If none has, the error says so.
            field = key.partition(".")[0]
            having = [name for name in names if field in type(analyses[name]).model_fields]
            for name in having or names:
                analyses[name] = parse_analysis(assign(analyses[name].model_dump(), {key: value}))
    tasks = [member.config.data for member in members]
    for name, analysis in analyses.items():
        with located(f"{ANALYSES}{name}: references"):
            analyses[name] = with_models(
                with_templates(analysis, named.templates), named.runs, tasks
            )
    return analyses
