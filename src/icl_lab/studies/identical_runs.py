"""Refusing sweeps and named runs that would give rows which differ in name alone."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import product
from typing import Any

from icl_lab.config.overrides import flatten
from icl_lab.config.settings import digest
from icl_lab.errors import InputError, warn
from icl_lab.runs.config import RunConfig
from icl_lab.runs.unused_keys import set_but_unused
from icl_lab.studies.plan import Member


def _outcome(config: RunConfig) -> str:
    """Return a hash that is equal for runs with the same results. It adds the test tasks, which are
    no part of a run's id."""
    return digest([config.id, config.data.model_dump(mode="json").get("test")])


def check_sweep(sweep: Mapping[str, Sequence[Any]], configs: Sequence[RunConfig]) -> None:
    """Refuse a swept key whose values all give the same runs, and warn if some of them do.

    `configs` start with one for each combination. A key may well have no effect in some of those,
    as `noise` beside a sweep of `regime`.
    """
    combinations = list(zip(product(*sweep.values()), map(_outcome, configs), strict=False))
    for place, key in enumerate(sweep):
        # The runs that each value gives, in the order of the other keys' combinations.
        outcomes: dict[str, list[str]] = defaultdict(list)
        for combination, outcome in combinations:
            outcomes[str(combination[place])].append(outcome)
        values: dict[tuple[str, ...], list[str]] = defaultdict(list)
        for value, runs in outcomes.items():
            values[tuple(runs)].append(value)
        if len(values) == 1 < len(outcomes):
            raise InputError(
                f"sweep.{key} would have no effect: each of its values gives the same run. "
                "It decides no weights with the other settings, or `set` or --set overrides it"
            )
        for alike in values.values():
            if len(alike) > 1:
                warn(f"sweep.{key}: the values {' and '.join(alike)} give the same runs")


def check_named_runs(members: Sequence[Member], changes: Mapping[str, Any]) -> None:
    """Refuse or warn of named runs that were written differently, and are the same model. Runs that
    were written alike may be alike."""
    configs = {member.name: member.config for member in reversed(members) if member.name in changes}
    written = {name: _by_path(changes[name]) for name in changes}
    firsts: dict[str, str] = {}
    for name in changes:
        first = firsts.setdefault(_outcome(configs[name]), name)
        ours, theirs = written[name], written[first]
        differing = sorted(path for path in ours | theirs if ours.get(path) != theirs.get(path))
        idle = set_but_unused(configs[name])
        same = f"runs {first} and {name} are the same model"
        for path in differing:
            if path in idle | set_but_unused(configs[first]):
                raise InputError(f"{same}: {path} would have no effect with their other settings")
        if differing:
            warn(f"{same}, though they are written differently in {', '.join(differing)}")
        for path in sorted(idle & ours.keys()):
            warn(f"run {name}: {path} has no effect with its other settings")


def _by_path(changes: Mapping[str, Any] | None) -> dict[str, Any]:
    return {path.casefold(): value for path, value in flatten(changes or {}).items()}
