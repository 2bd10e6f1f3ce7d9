"""An analysis's `data`, as a study checks it and as its results name it."""

from collections.abc import Iterator, Mapping
from contextlib import suppress

import torch
from torch import Tensor

from icl_lab.analyses.base import Analysis
from icl_lab.config.overrides import flatten
from icl_lab.core.capabilities import FromDataset, HasLineage
from icl_lab.errors import InputError
from icl_lab.runs.config import RunConfig
from icl_lab.runs.inheritance import keeps_kind
from icl_lab.runs.tested_task import TestedTask, check_fit
from icl_lab.runs.unused_keys import ALWAYS_MEANT
from icl_lab.studies.evaluation import Evaluation

TESTED_ON = "tested_on"  # a column of the results, in a study that has such an analysis


def checked_task(analysis: Analysis, config: RunConfig) -> TestedTask:
    """Return the task that the `data` of `analysis` sets a run. Refuse one that it cannot take."""
    tested = TestedTask.of(analysis.data, config.data)
    check_fit(config, tested.task)
    if isinstance(task := config.tested_on(tested.task).data, HasLineage):
        task.check_held_out()
    return tested


def refuse_idle_keys(analysis: Analysis, config: RunConfig, tested: TestedTask) -> None:
    """Refuse a key of `data` that leaves a run's test as it is, and so would mislabel it."""
    idle = ALWAYS_MEANT & tested.task.unused() & analysis.data.keys()
    if keeps_kind(config.data, analysis.data):
        idle |= _keys_without_effect(analysis, config, tested)
    for key in sorted(idle):
        raise InputError(f"data.{key} would have no effect on the prompts of {analysis.kind}")


def _keys_without_effect(analysis: Analysis, config: RunConfig, tested: TestedTask) -> set[str]:
    """Return the keys of `data` that change the task, and none of the analysis's prompts. A key at
    its default is no mistake: it puts runs that differ in it on one test."""

    def evaluation(one: TestedTask) -> Evaluation:
        return Evaluation.of(analysis, config.tested_on(one.task))

    fields, test, idle = type(tested.task).model_fields, evaluation(tested), set()
    for key in analysis.data.keys() & fields.keys():
        others = {other: value for other, value in analysis.data.items() if other != key}
        with suppress(InputError):  # the other keys cannot do without it
            without = TestedTask.of(others, config.data)
            values = fields[key].default, getattr(without.task, key)
            if getattr(tested.task, key) not in values and _are_alike(test, evaluation(without)):
                idle.add(key)
    return idle


def _are_alike(test: Evaluation, other: Evaluation) -> bool:
    """Return whether two tests have the same prompts. A suite's key may hold more of its task than
    the prompts depend on, so where the keys differ, the first batches are drawn."""
    if test.prompts_key == other.prompts_key:
        return True
    if [one.conditions for one in test.suites()] != [one.conditions for one in other.suites()]:
        return False
    for suite in other.suites():
        suite.check()
    return all(map(torch.equal, _first_batches(test), _first_batches(other)))


def _first_batches(test: Evaluation) -> Iterator[Tensor]:
    for _, batches in test.prompts():
        first = next(batches)
        yield from (*first.inputs, first.targets)


def refuse_unlike_tests(
    analysis: Analysis, configs: Mapping[str, RunConfig], tested: Mapping[str, TestedTask]
) -> None:
    """Refuse `data` that sets different tests to runs which would take the same one without it.
    It then brings a key of their training into the test, as `regime: noisy` does with `noise`, and
    their scores would stand side by side under one name."""
    first_with_test: dict[str, str] = {}

    def prompts_key(run: str) -> str:
        return Evaluation.of(analysis, configs[run].tested_on(tested[run].task)).prompts_key

    for run, config in configs.items():
        if not keeps_kind(config.data, analysis.data):
            continue
        try:
            first = first_with_test.setdefault(Evaluation.of(analysis, config).prompts_key, run)
        except InputError:  # the analysis cannot do without its data
            continue
        if first != run and prompts_key(first) != prompts_key(run):
            ours, theirs = (tested[name].task.model_dump() for name in (first, run))
            keys = " and ".join(f"data.{key}" for key in ours if ours[key] != theirs[key])
            raise InputError(f"{first} and {run} would take different tests: give {keys} too")


def in_a_few_words(analysis: Analysis, tested: TestedTask) -> str:
    """Return what an analysis's `data` is, such as `inputs=uniform`."""
    if isinstance(tested.task, FromDataset):
        return tested.task.source
    keys = flatten(analysis.model_dump(mode="json", include={"data"})["data"])
    return " ".join(f"{key}={'null' if value is None else value}" for key, value in keys.items())
