"""Warnings about how a study's results could be misread. Each is printed, and shown in the
report."""

from collections import defaultdict
from collections.abc import Iterator

from icl_lab.config.overrides import flatten
from icl_lab.config.settings import digest
from icl_lab.runs.run import Run
from icl_lab.runs.validation import validation_metrics
from icl_lab.studies.best_over import best_over_cautions
from icl_lab.studies.study import Study, StudyFolder

# They shape what a run records as it trains, but not its weights, and so not its id.
RECORDING_KEYS = (
    "snapshots",
    "snapshot_spacing",
    "validations",
    "validation_contexts",
    "tensorboard",
)
NAMES_SHOWN = 4


def cautions(study: Study, may_grow: bool = False) -> list[str]:
    """Return the study's warnings. With `may_grow`, later looks may yet take in the other seeds
    that the folder holds, so those cause none."""
    messages = [*_half_swept_rates(study), *_backward_goals(study), *_recorded_otherwise(study)]
    messages += _of_datasets(study)
    messages += [] if may_grow else _seeds_left_out(study)
    return list(dict.fromkeys([*messages, *_same_weights(study), *best_over_cautions(study)]))


def _listed(names: list[str]) -> str:
    names = list(dict.fromkeys(names))
    more = f" and {len(names) - NAMES_SHOWN} more" if len(names) > NAMES_SHOWN else ""
    return "; ".join(names[:NAMES_SHOWN]) + more


def _of_datasets(study: Study) -> Iterator[str]:
    for experiment in study.plan.analyses:
        for dataset in study.plan.datasets(experiment):
            yield from (f"{dataset.source}: {caution}" for caution in dataset.cautions)


def _half_swept_rates(study: Study) -> Iterator[str]:
    """Warn of runs that differ in Adam's rate, while Muon's stays fixed."""
    rates: dict[str, set[float]] = defaultdict(set)
    for member in study.plan.members:
        if member.config.train.uses_muon:
            others = flatten(member.config.identity()) | {"train.lr": None, "seed": None}
            rates[digest(others)].add(member.config.train.lr)
    if any(len(some) > 1 for some in rates.values()):
        yield (
            "some runs differ in train.lr, but the blocks' matrices train at one rate in all of "
            "them, since train.muon_lr is set. To move both rates, vary train.lr_scale"
        )


def _backward_goals(study: Study) -> Iterator[str]:
    """Warn of a goal that a model meets by being bad enough, as an untrained one is at once."""
    for config in (member.config for member in study.plan.models):
        if goal := config.train.stop_at:
            metric = validation_metrics(config.data, config.train)[goal.metric]
            if metric.higher_is_better == (goal.above is None):
                better, key = ("higher", "above") if metric.higher_is_better else ("lower", "below")
                yield (
                    f"train.stop_at is {goal.label}, but a {better} {goal.metric} is better. To "
                    f"stop once a model is good enough, give `{key}`"
                )


def _recorded_otherwise(study: Study) -> Iterator[str]:
    """Warn of `RECORDING_KEYS` that have changed since a run was trained."""
    runs = defaultdict(list)
    for member in study.plan.members:
        folder = study.run(member).folder
        if not folder.config_path.exists():
            continue
        stored = Run.open(folder.path).config.train
        for key in RECORDING_KEYS:
            if (then := getattr(stored, key)) != (now := getattr(member.config.train, key)):
                runs[key, then, now].append(member.label)
    for (key, then, now), labels in runs.items():
        yield (
            f"train.{key} is {now}, but has no effect on the steps already trained with {then}, "
            f"in {_listed(labels)}. To change that, train in a new folder"
        )


def _seeds_left_out(study: Study) -> Iterator[str]:
    """Warn of trained seeds in the folder that the plan does not include."""
    if not isinstance(study.folder, StudyFolder):
        return
    stored = {path.name for path in study.folder.path.glob("runs/*-seed*-*")}
    stored -= {member.config.folder_name for member in study.plan.members}
    seeds = {name.rpartition("-seed")[2].partition("-")[0] for name in stored}
    left_out = [
        f"{name}, seed {seed}"
        for name, config in {member.name: member.config for member in study.plan.members}.items()
        for seed in sorted(map(int, filter(str.isdecimal, seeds)))
        if config.model_copy(update={"seed": seed}).folder_name in stored
    ]
    if left_out:
        yield (
            f"the folder holds seeds that these results leave out: {_listed(left_out)}. "
            "Give --seeds, or sweep `seed`, to take them in again"
        )


def _same_weights(study: Study) -> Iterator[str]:
    """Warn of different runs that ended with identical weights. That shows a setting without
    effect, such as an option that nothing reads."""
    names: dict[str, dict[str, str]] = defaultdict(dict)
    for member in study.plan.members:
        if weights := study.run(member).folder.recorded_status().digest:
            names[weights].setdefault(member.config.id, member.name)
    for by_id in names.values():
        if len(set(by_id.values())) > 1:
            yield (
                f"these runs ended with the very same weights, so what they differ in had no "
                f"effect on training: {_listed(list(by_id.values()))}"
            )
