"""What a PREDICTOR names."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from torch import Tensor

from icl_lab.data.arithmetic import ArithmeticData
from icl_lab.data.checks import checked_prompt
from icl_lab.data.families import has_prior
from icl_lab.data.notation import MAX_DIGITS
from icl_lab.data.prompts import Predictor
from icl_lab.data.regression.distribution import RegressionData
from icl_lab.errors import InputError, located, unknown
from icl_lab.models.functions.own import OwnModel
from icl_lab.models.language import LanguageModel
from icl_lab.plugins.registry import MODEL, find
from icl_lab.references.baselines import BASELINES, Baseline
from icl_lab.references.bayes import ASSUMED_NOISE, Bayes, Selector, check_size
from icl_lab.references.enumeration import Enumeration, TaskSelector
from icl_lab.references.outside import data_kinds_of, outside_name, outside_predictor
from icl_lab.references.regression.baselines import REGRESSORS, Regressor
from icl_lab.references.regression.bayes import PosteriorMean, has_bayes
from icl_lab.runs.config import read_run_file
from icl_lab.runs.run import locate


@dataclass(frozen=True)
class Opened:
    by_kind: dict[str, Predictor]  # of data, in the order in which a prompt is tried as each
    dim: int | None = None  # if it minds
    check_prompt: Callable[[Tensor, Tensor, Tensor], None] = lambda *_: None

    def checked(self, keys: Any) -> tuple[str, tuple[Tensor, Tensor, Tensor]]:
        """The kind of one prompt, and its x, y and queries."""
        kind, prompt = checked_prompt(keys, self.dim, list(self.by_kind))
        self.check_prompt(*prompt)
        return kind, prompt

    def only(self, kind: str | None) -> "Opened":
        if kind is None:
            return self
        if (kind := kind.casefold()) not in self.by_kind:
            raise unknown("kind of prompt for this predictor", kind, self.by_kind)
        return Opened({kind: self.by_kind[kind]}, self.dim, self.check_prompt)


def open_predictor(name: str, assumed_noise: float | None = None) -> Opened:
    """A folder of that name comes before anything else."""
    is_folder = Path(name).is_dir() or Path(name.rpartition("@")[0] or name).exists()
    opened = _of_run(name) if is_folder else _by_name(name, assumed_noise)
    if assumed_noise is not None and not isinstance(opened.by_kind.get("functions"), Bayes):
        raise InputError("--assumed-noise is only for bayes:RUN.yaml with families of functions")
    return opened


def _of_run(name: str) -> Opened:
    run, step = locate(name)
    config, predictor = run.config, run.predictor(step)
    if isinstance(config.model, OwnModel) and find(MODEL, config.model.kind).has_changed(
        config.code
    ):
        warnings.warn(
            f"the code of {config.model.kind} has changed since {name} was trained", stacklevel=2
        )
    return Opened({config.data.kind: predictor}, config.data.dim, predictor.network.check_prompt)


def _by_name(name: str, assumed_noise: float | None) -> Opened:
    scheme, colon, path = name.partition(":")
    if colon and scheme.casefold() in ("bayes", "selector"):
        return _reference(scheme.casefold() == "bayes", Path(path), assumed_noise)
    by_kind: dict[str, Predictor] = {}
    if (baseline := name.casefold()) in BASELINES:
        by_kind["functions"] = Baseline(baseline)
    if baseline.partition("=")[0] in REGRESSORS:
        by_kind["regression"] = Regressor.named(baseline)
    if by_kind:
        return Opened(by_kind)
    if not (outside := outside_name(name)):
        raise InputError(
            f"{name} is no folder. A predictor is a run's folder, FOLDER@STEP, bayes:RUN.yaml, "
            "selector:RUN.yaml, hf:MODEL, python:module:attribute, or one of "
            + ", ".join(dict.fromkeys(BASELINES + REGRESSORS))
        )
    by_kind = {kind: outside_predictor(outside, kind) for kind in data_kinds_of(outside)}
    first = by_kind["functions"]
    return (
        Opened(by_kind, None, first.check_prompt)
        if isinstance(first, LanguageModel)
        else Opened(by_kind)
    )


def _reference(is_bayes: bool, path: Path, assumed_noise: float | None) -> Opened:
    config = read_run_file(path)
    data = config.data
    if isinstance(data, ArithmeticData):
        exact = Enumeration(data, data) if is_bayes else TaskSelector(data)
        return Opened({data.kind: exact}, data.dim, partial(_check_operands, data))
    with located(path):
        if isinstance(data, RegressionData):
            if not (is_bayes and has_bayes(data, config.code)):
                raise InputError(
                    "regression has no selector, and a Bayes predictor only for a pool, for "
                    "linear, quadratic and sparse functions, and for your own with a prior"
                )
            return Opened({data.kind: PosteriorMean(data)}, data.dim)
        if lacking := [name for name in data.families if not has_prior(name, config.code)]:
            raise InputError(f"the family {lacking[0]} gives no prior")
        check_size(data)
    if assumed_noise is not None and not 1e-6 <= assumed_noise < 0.5:
        raise InputError(f"--assumed-noise is from 1e-6 to under 0.5, not {assumed_noise}")
    sampled = Bayes(data, assumed_noise or ASSUMED_NOISE) if is_bayes else Selector(data.families)
    return Opened({data.kind: sampled}, data.dim)


def _check_operands(data: ArithmeticData, x: Tensor, y: Tensor, queries: Tensor) -> None:
    room = 10**MAX_DIGITS // max(1, int(data.table.abs().sum(1).max()))
    if (x.abs() > room).any() or (queries.abs() > room).any():
        raise InputError(f"an operand is over {room:,}, so z could pass {MAX_DIGITS} digits")
