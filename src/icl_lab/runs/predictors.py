"""What a PREDICTOR on the command line names."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from torch import Tensor

from icl_lab.data.arithmetic import ArithmeticData
from icl_lab.data.functions import FunctionData
from icl_lab.data.notation import MAX_DIGITS
from icl_lab.data.prompts import Predictor
from icl_lab.errors import InputError, located
from icl_lab.references.baselines import BASELINES, Baseline
from icl_lab.references.bayes import ASSUMED_NOISE, Bayes, Selector, check_size
from icl_lab.references.enumeration import Enumeration, TaskSelector
from icl_lab.runs.config import read_run_file
from icl_lab.runs.run import locate


@dataclass(frozen=True)
class Opened:
    predictor: Predictor
    data: FunctionData | ArithmeticData | None  # what its prompts are like, if it minds
    check_prompt: Callable[[Tensor, Tensor, Tensor], None] = lambda *_: None


def open_predictor(name: str, assumed_noise: float | None = None) -> Opened:
    """A folder of that name comes before a baseline."""
    opened, (scheme, colon, path) = None, name.partition(":")
    if not Path(name).exists():
        if colon and scheme.casefold() in ("bayes", "selector"):
            opened = _reference(scheme.casefold() == "bayes", Path(path), assumed_noise)
        elif name.casefold() in BASELINES:
            opened = Opened(Baseline(name.casefold()), None)
        elif not Path(name.rpartition("@")[0] or name).exists():
            raise InputError(
                f"{name} is no folder. A predictor is a run's folder, FOLDER@STEP, bayes:RUN.yaml, "
                f"selector:RUN.yaml, or one of {', '.join(BASELINES)}"
            )
    if assumed_noise is not None and not (opened and isinstance(opened.predictor, Bayes)):
        raise InputError("--assumed-noise is only for bayes:RUN.yaml with families of functions")
    if opened:
        return opened
    run, step = locate(name)
    predictor = run.predictor(step)
    return Opened(predictor, run.config.data, predictor.network.check_prompt)


def _reference(is_bayes: bool, path: Path, assumed_noise: float | None) -> Opened:
    data = read_run_file(path).data
    if isinstance(data, ArithmeticData):
        exact = Enumeration(data, data) if is_bayes else TaskSelector(data)
        return Opened(exact, data, partial(_check_operands, data))
    with located(path):
        check_size(data)
    if assumed_noise is not None and not 1e-6 <= assumed_noise < 0.5:
        raise InputError(f"--assumed-noise is from 1e-6 to under 0.5, not {assumed_noise}")
    sampled = Bayes(data, assumed_noise or ASSUMED_NOISE) if is_bayes else Selector(data.families)
    return Opened(sampled, data)


def _check_operands(data: ArithmeticData, x: Tensor, y: Tensor, queries: Tensor) -> None:
    room = 10**MAX_DIGITS // max(1, int(data.table.abs().sum(1).max()))
    if (x.abs() > room).any() or (queries.abs() > room).any():
        raise InputError(f"an operand is over {room:,}, so z could pass {MAX_DIGITS} digits")
