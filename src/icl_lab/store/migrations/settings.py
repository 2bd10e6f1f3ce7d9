"""Giving stored settings the keys that they have today.

A stored config has every key that existed when it was written. One that was added since is filled
in here, with the value that stands for how the lab behaved without it. So no stored setting ever
takes a default, and any default may change.
"""

from copy import deepcopy
from typing import Any

from icl_lab.plugins.plugin import code_key
from icl_lab.plugins.registry import ANALYSIS, MODEL, TASK

Keys = dict[str, Any]

_STACK: Keys = {
    "mixer": "softmax",
    "conv": 0,
    "position_encoding": "auto",
    "mlp_width": None,
    "loops": 1,
}
_OF_POINTS: Keys = _STACK | {"mlp": "plain"}
_OF_ARITHMETIC: Keys = _STACK | {"mlp": "gated", "digit_order": "lowest_first"}
_OF_FAMILIES: Keys = {"inputs": "normal", "cap": 180.0, "switch_at": None}

ADDED_TO_TRAIN: Keys = {
    "start_from": "",
    "lr_scale": 1.0,
    "cuda_graph": False,
    "momentum_warmup_steps": 0,
    "snapshot_spacing": "even",
    "stop_at": None,
    "loss": "default",
    "loss_options": {},
    "optimizer_options": {},
}
ADDED_TO_EVERY_ANALYSIS: Keys = {"snapshots": [], "data": {}, "models": {}}
# The rest are by `kind`.
ADDED_TO_DATA: dict[str, Keys] = {
    "arithmetic": {"pool": None, "restrict": None},
    "functions": _OF_FAMILIES | {"classes": 2},
    "regression": {
        **_OF_FAMILIES,
        "regime": "vanilla",
        "blend_concentration": None,
        "noise_levels": [],
        "outliers": 0.0,
        "skew_each_prompt": False,
    },
}
ADDED_TO_MODEL: dict[str, Keys] = {
    "tuned": _OF_POINTS,
    "gpt2": _OF_POINTS,
    "set": {"loops": 1},
    "decoder": _OF_ARITHMETIC,
    "encoder_decoder": _OF_ARITHMETIC,
}
ADDED_TO_ANALYSIS: dict[str, Keys] = {
    "attention": {"one_prompt": False},
    "error": {"other_assumed_noise": []},
    "heads": {"ranks": 0, "correlate": False},
    "patching": {"decoder": False},
    "probe": {"choose_layer": False},
}


def upgraded_config(stored: Any) -> Any:
    """Return the content of a run's config.yaml with today's keys."""
    _upgrade_config(config := deepcopy(stored))
    return config


def upgraded_plan(stored: Any) -> Any:
    """Return the plan in a study.json with today's keys."""
    plan = _keys(upgraded := deepcopy(stored))
    members = plan.get("members")
    for member in members if isinstance(members, list) else ():
        _upgrade_config(_keys(member).get("config"))
    # Release 0.1 gave `reference_contexts` to the cheap references too, and had no key for it.
    limits_all = plan.pop("limits_every_reference", True)
    for analysis in map(_keys, _keys(plan.get("analyses")).values()):
        _add(analysis, ADDED_TO_EVERY_ANALYSIS)
        _add_by_kind(analysis, ADDED_TO_ANALYSIS, ANALYSIS, analysis.get("code"))
        if "reference_contexts" in analysis:
            _add(analysis, {"limit_all_references": limits_all})
    for claim in map(_keys, _keys(plan.get("claims")).values()):
        claim.pop("ideal_learners", None)  # the key of a rule that is gone
    return upgraded


def _upgrade_config(stored: Any) -> None:
    config = _keys(stored)
    _add_by_kind(_keys(config.get("data")), ADDED_TO_DATA, TASK, config.get("code"))
    _add_by_kind(_keys(config.get("model")), ADDED_TO_MODEL, MODEL, config.get("code"))
    _add(_keys(config.get("train")), ADDED_TO_TRAIN)


def _add_by_kind(section: Keys, added: dict[str, Keys], role: str, code: Any) -> None:
    """Add the keys of a built-in kind, unless the record `code` says that the kind is a user's."""
    if code_key(role, kind := str(section.get("kind"))) not in _keys(code):
        _add(section, added.get(kind, {}))


def _add(section: Keys, added: Keys) -> None:
    for key, value in added.items():
        section.setdefault(key, deepcopy(value))


def _keys(part: Any) -> Keys:
    """Return `part` if it has keys. A damaged part is left for the parser, which names it."""
    return part if isinstance(part, dict) else {}
