"""The training loop. It knows nothing of tasks: it is handed its batches and its evaluator."""

import time
from collections.abc import Callable, Iterator
from statistics import fmean

import pandas as pd
import torch

from icl_lab.core.prompts import Prompts
from icl_lab.errors import DamagedError, WorkError
from icl_lab.models.precision import fp32_products
from icl_lab.store.run_folder import RunFolder
from icl_lab.store.status import Status
from icl_lab.training.trainer import Trainer

STATUS_SECONDS = 1


def train(
    trainer: Trainer,
    batch_at: Callable[[int], Prompts],
    validate: Callable[[], tuple[pd.DataFrame, bool]],
    conclude: Callable[[], None],
    folder: RunFolder,
    must_pause: Callable[[int], bool],
) -> Iterator[int]:
    """Go on from the folder's checkpoint, if it has one, to the last step, the goal or a pause. It
    yields each step's number, so that several runs can take turns. `validate` gives the scores, and
    whether they meet the goal. `conclude` is called last, on the weights that are kept."""
    settings, seconds_before = trainer.settings, _resume(trainer, folder)
    validation_steps, snapshot_steps = settings.validation_steps(), settings.snapshot_steps()
    folder.write_status(Status("running", trainer.step, seconds_before))
    if trainer.step == 0 and 0 in snapshot_steps:
        folder.write_snapshot(0, trainer.network.state_dict())
    started = checkpointed = reported = time.monotonic()

    while True:
        trainer.advance(batch_at(trainer.step + 1))
        has_met_goal = False
        if trainer.step in validation_steps:
            trainer.sync()
            with fp32_products():
                rows, has_met_goal = validate()
            trainer.note_validation(rows.query("metric == 'loss'")["value"].item())
            folder.add_metrics(trainer.step, rows)
            _is_goal_met_on_leader(trainer, has_met_goal)
        is_last = has_met_goal or trainer.step == settings.steps
        if trainer.step in snapshot_steps and not is_last:
            trainer.sync()
            folder.write_snapshot(trainer.step, trainer.network.state_dict())
        yield trainer.step

        now, is_pausing = time.monotonic(), must_pause(trainer.step)
        seconds = seconds_before + now - started
        if is_last:
            weights, kept_step = trainer.network.state_dict(), trainer.best_step or trainer.step
            if kept_step < trainer.step:
                folder.write_snapshot(trainer.step, weights)
                weights = trainer.best_weights
                trainer.network.load_state_dict(weights)
            with fp32_products():
                conclude()
            goal_step = trainer.step if has_met_goal else None
            done = Status("done", trainer.step, seconds, kept_step=kept_step, goal_step=goal_step)
            folder.finish(weights, done)
            return
        if is_pausing or now - checkpointed >= settings.checkpoint_seconds:
            folder.write_checkpoint(trainer.state() | {"seconds": torch.tensor(seconds)})
            checkpointed = now
        if is_pausing:
            folder.write_status(Status("waiting", trainer.step, seconds))
            return
        if now - reported >= STATUS_SECONDS:
            loss = fmean(trainer.latest_losses) if trainer.latest_losses else None
            folder.write_status(Status("running", trainer.step, seconds, loss=loss))
            reported = now


def follow(trainer: Trainer, batch_at: Callable[[int], Prompts], folder: RunFolder) -> None:
    """Take the same steps as `train`, in a process that is not the leader of its group."""
    _resume(trainer, folder)
    validation_steps = trainer.settings.validation_steps()
    while trainer.step < trainer.settings.steps:
        trainer.advance(batch_at(trainer.step + 1))
        if trainer.step in validation_steps and _is_goal_met_on_leader(trainer):
            return


def _is_goal_met_on_leader(trainer: Trainer, has_met_goal: bool = False) -> bool:
    """Share the leader's finding that the goal is met with every process, since only the leader
    validates."""
    return bool(trainer.settings.stop_at and trainer.group.gather(has_met_goal)[0])


def _resume(trainer: Trainer, folder: RunFolder) -> float:
    """Load the folder's checkpoint, if it has one, and return the seconds spent so far."""
    seconds = 0.0
    if folder.checkpoint_path.exists():
        try:
            checkpoint = folder.checkpoint(trainer.network, trainer.optimized_names())
        except DamagedError as error:
            raise DamagedError(f"{error}. Delete it, and this run starts again") from None
        trainer.restore(checkpoint)
        seconds = float(checkpoint["seconds"])
    if len(set(steps := trainer.group.gather(trainer.step))) > 1:
        raise WorkError(
            f"the processes found checkpoints of different steps, {steps}: "
            f"{folder.path} must be one folder that all their machines share"
        )
    return seconds
