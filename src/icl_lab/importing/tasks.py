"""The tasks and samplers of dtsip/in-context-learning and of its forks, as keys of `data`."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

from pydantic import Field

from icl_lab.config.settings import Settings
from icl_lab.config.typed_numbers import as_switch
from icl_lab.errors import InputError, located, unknown
from icl_lab.tasks.regression.boolean import SparseParity
from icl_lab.tasks.regression.data import family_options
from icl_lab.tasks.regression.families import FAMILIES

MIXER, DIVERSITY, FILTERED = "two_task_mixer", "noisy_lr_task_diversity", "filter_"
TASKS = {  # by their names there
    "linear_regression": "linear",
    "sparse_linear_regression": "sparse",
    "linear_classification": "sign",
    "quadratic_regression": "quadratic",
    "relu_2nn_regression": "relu",
    "decision_tree": "tree",
    "sparse_parity": SparseParity.name,
    "noisy_linear_regression": "linear",
    DIVERSITY: "linear",
    f"{FILTERED}linear_regression": "linear",
    f"{FILTERED}relu_2nn_regression": "relu",
}
TASK_KEYS = {
    "scale": "scale",
    "noise_std": "noise",
    "renormalize_ys": "renormalise",
    "sparsity": "sparsity",
    "hidden_layer_size": "hidden",
    "depth": "depth",
}
NORMALISERS = ("normalize_w", "normalize_outputs")  # either gives the labels a variance of 1
SEEDS = ("task_seed", "noise_seed", "data_seed")

Keys = dict[str, Any]


class ListedTask(Settings):
    name: str
    kwargs: Keys | None = None


class _TwoTasks(Settings):
    task1: str
    task2: str
    mixing_ratio: float = Field(0.5, gt=0, lt=1)
    task_spec_params_dict: dict[str, Keys | None] = {}


class _Part(NamedTuple):
    family: str
    share: float
    keys: Keys


def task_keys(tasks: Sequence[ListedTask], dim: int, notes: list[str]) -> Keys:
    """Return the keys of `data` for these tasks. Several tasks become a mixture of families, or of
    one family's noise levels."""
    shares = [1.0] * len(tasks)
    if [task.name.casefold() for task in tasks] == [MIXER]:
        with located("task_kwargs"):
            two = _TwoTasks.parse(tasks[0].kwargs)
        options = two.task_spec_params_dict
        tasks = [ListedTask(name=name, kwargs=options.get(name)) for name in (two.task1, two.task2)]
        shares = [two.mixing_ratio, 1 - two.mixing_ratio]
        notes.append(f"{MIXER} is changed: each prompt is task1's with the chance mixing_ratio")
    parts = [_part(task, share, dim, notes) for task, share in zip(tasks, shares, strict=True)]

    families = list(dict.fromkeys(part.family for part in parts))
    keys: Keys = {"families": families}
    for part in parts:
        keys |= part.keys
    is_even = len(set(shares)) == 1
    if len(families) == 1 < len(parts) and is_even:
        keys.pop("noise", None)
        keys["noise_levels"] = [part.keys.pop("noise", 0) for part in parts]
    elif len(families) < len(parts):
        raise InputError("the lab lacks a mixture with one family twice, but for even noise levels")
    elif not is_even:
        keys["weights"] = shares
    for key, usual in {"scale": 1, "noise": 0, "renormalise": False}.items():
        if any(part.keys.get(key, usual) != parts[0].keys.get(key, usual) for part in parts):
            raise InputError(f"the lab lacks a `{key}` for each task of a mixture")
    for key in family_options(FAMILIES.built_ins):
        sharing = [part.keys.get(key) for part in parts if key in family_options([part.family])]
        if any(value != sharing[0] for value in sharing):
            raise InputError(f"the lab lacks a `{key}` for each task of a mixture")
    return keys


def _part(task: ListedTask, share: float, dim: int, notes: list[str]) -> _Part:
    name = task.name.casefold()
    if not (family := TASKS.get(name)):
        raise unknown("task", task.name, [*TASKS, MIXER])
    idle = family_options(FAMILIES.built_ins) - family_options([family])
    offered = {theirs: ours for theirs, ours in TASK_KEYS.items() if ours not in idle}
    options, keys = _without_seeds(task.kwargs, "task_kwargs", notes), Keys()
    if family == SparseParity.name:
        offered = {"k": "sparsity"}
    elif name == DIVERSITY:
        offered, keys = {"task_scale": "scale", "noise_scale": "noise"}, {"noise": 1.0}
    is_normalised = False
    for key, value in options.items():
        if key in NORMALISERS and family in ("linear", "sparse"):
            is_normalised = as_switch(key, value or False) or is_normalised
        elif key in offered:
            keys[offered[key]] = value
        else:
            raise unknown("key in task_kwargs", key, offered)
    if is_normalised:
        scale, weights = (
            keys.get("scale", 1),
            keys.get("sparsity", 3) if family == "sparse" else dim,
        )
        if not (isinstance(scale, int | float) and isinstance(weights, int) and weights > 0):
            raise InputError("task_kwargs: scale and sparsity must be positive numbers")
        keys["scale"] = scale / weights**0.5
    return _Part(family, share, keys)


def input_keys(sampler: str, options: Keys, is_filtered: bool, notes: list[str]) -> Keys:
    """Return the keys of `data` that decide x. The sampler `filter` only marks points, which a
    filter_ task replaces."""
    options, keys = _without_seeds(options, "data_kwargs", notes), Keys()
    allowed = {"data_scale": 1}
    match sampler.casefold():
        case "gaussian":
            pass
        case "sparse_parity_sampler":
            keys = {"inputs": "signs"}
        case "skewed_gaussian":
            keys, allowed = {"inputs": "skewed", "skew_each_prompt": True}, {"exp": 1}
            notes.append("training.data is changed: each prompt has its own axes, not each batch")
        case "filter" if is_filtered:
            keys = {"outliers": options.pop("prob", 0.0)}
            notes.append("training.data is changed: a prompt's last point is never an outlier")
        case _:
            raise InputError(f"training.data: the lab lacks the sampler {sampler!r} for this task")
    if is_filtered and "outliers" not in keys:
        raise InputError(f"training.data: a {FILTERED} task takes the sampler `filter`")
    for key, value in options.items():
        if key not in allowed or value != allowed[key]:
            raise InputError(f"training.data: the lab lacks {sampler} with {key}: {value}")
    return keys


def _without_seeds(options: Mapping[str, Any] | None, where: str, notes: list[str]) -> Keys:
    options = {key.casefold(): value for key, value in (options or {}).items()}
    for key in SEEDS:
        if options.pop(key, None) is not None:
            notes.append(f"training.{where}.{key} is not carried over: the lab has its own streams")
    return options
