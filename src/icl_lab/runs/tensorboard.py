"""Validation curves for TensorBoard, which is an extra."""

from importlib.util import find_spec
from pathlib import Path

import pandas as pd

from icl_lab.errors import InputError


def check_installed() -> None:
    if not find_spec("tensorboard"):
        raise InputError("train.tensorboard needs TensorBoard: install icl-lab's tensorboard extra")


def add_points(folder: Path, step: int, points: pd.DataFrame) -> None:
    from torch.utils.tensorboard import SummaryWriter

    # `purge_step` hides what an interrupted attempt had written from here on.
    with SummaryWriter(str(folder / "tensorboard"), purge_step=step) as writer:
        for point in points.itertuples():
            writer.add_scalar(f"{point.metric}/{point.on}", point.value, step)
