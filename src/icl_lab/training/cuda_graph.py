"""A whole training step, recorded once as a CUDA graph and then replayed.

A small model's step is hundreds of tiny kernels, and launching them from Python takes several
times as long as running them. A replay is one launch, and unlike `torch.compile` it needs no time
to start.
"""

import gc
from collections import Counter
from collections.abc import Callable, Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from icl_lab.core.prompts import Prompts
from icl_lab.errors import describe, warn

Step = Callable[[Prompts], Tensor]  # updates the weights, and returns the loss
Shapes = tuple[torch.Size, ...]  # of a batch's tensors. A curriculum changes them

MAX_RECORDINGS = 8  # each keeps its memory
# These are real steps. They make the optimisers' state, which a recording must find in place.
STEPS_BEFORE_RECORDING = 2
# How far the first replay may be from a plain step, as a share of the loss and of the weights'
# change. Some kernels add in no fixed order, and Adam and Muon magnify that rounding.
LOSS_TOLERANCE, UPDATE_TOLERANCE = 1e-3, 0.1


class Recording(NamedTuple):
    """A recorded step. Each `replay` reads the memory of `inputs`, and writes that of `loss`."""

    replay: Callable[[], None]
    inputs: Prompts
    loss: Tensor

    def run(self, prompts: Prompts) -> Tensor:
        targets, sources = self.inputs.tensors(), prompts.to(self.loss.device).tensors()
        torch._foreach_copy_(list(targets.values()), [sources[name] for name in targets])
        self.replay()
        return self.loss.clone()


def record(step: Step, inputs: Prompts) -> Recording:
    """Record `step` on the current GPU, without running it."""
    gc.collect()  # freeing an earlier run's graph would break a recording in progress
    # A graph keeps memory of its own, and validation needs the plain path's beside it.
    if torch.cuda.mem_get_info()[0] < torch.cuda.memory_reserved():
        raise torch.OutOfMemoryError("too little of the GPU's memory is free")
    # cuBLAS keeps a workspace for each stream, so graphs that run at once need their own.
    stream = torch.cuda.current_stream()
    if stream == torch.cuda.default_stream():  # which cannot be recorded
        stream = torch.cuda.Stream()
    graph = torch.cuda.CUDAGraph()
    # After a failure, `torch.cuda.graph` alone would not switch the stream back.
    with torch.cuda.stream(stream), torch.cuda.graph(graph, stream=stream):
        loss = step(inputs)
    return Recording(graph.replay, inputs, loss)


class GraphedStep:
    """Runs a training step by replaying a CUDA graph, with one for each shape of batch. If
    recording fails, or a first replay differs from a plain step, it warns and takes plain steps
    from then on."""

    def __init__(
        self, step: Step, weights: Sequence[Tensor], optimizer_state: Callable[[], list[Tensor]]
    ) -> None:
        """Wrap `step`, which changes `weights` and the tensors of `optimizer_state` in place."""
        self.step, self.weights, self.optimizer_state = step, weights, optimizer_state
        self.steps_taken = Counter[Shapes]()
        self.recordings: dict[Shapes, Recording] = {}
        self.has_failed = False

    def __call__(self, prompts: Prompts) -> Tensor:
        self.steps_taken[shapes := tuple(prompts.shapes())] += 1
        if not (recording := self.recordings.pop(shapes, None)):
            loss = self.step(prompts)
            if self.steps_taken[shapes] == STEPS_BEFORE_RECORDING and not self.has_failed:
                self._record(shapes, prompts)
            return loss
        self.recordings[shapes] = recording  # now the latest to be used
        # The check is a step later than the recording, so it catches a batch or a rate that the
        # graph has kept as a constant.
        if self.steps_taken[shapes] == STEPS_BEFORE_RECORDING + 1:
            return self._checked_replay(recording, prompts)
        return recording.run(prompts)

    def _record(self, shapes: Shapes, prompts: Prompts) -> None:
        if len(self.recordings) == MAX_RECORDINGS:  # should its shapes return, they go plainly
            del self.recordings[next(iter(self.recordings))]
        inputs = prompts.to(self.weights[0].device).clone()
        try:
            self.recordings[shapes] = record(self.step, inputs)
        except RuntimeError as error:
            for weight in self.weights:  # a recording that was cut short leaves empty gradients
                weight.grad = None
            self._give_up(f"recording failed: {describe(error)}")

    def _checked_replay(self, recording: Recording, prompts: Prompts) -> Tensor:
        """Take the step twice from the same state, as a replay and then plainly, and keep the
        plain one."""
        state = [*(weight.detach() for weight in self.weights), *self.optimizer_state()]
        before, start = [part.clone() for part in state], self._flat_weights()
        replayed_loss, replayed = recording.run(prompts), self._flat_weights()
        torch._foreach_copy_(state, before)
        loss, plain = self.step(prompts), self._flat_weights()
        is_same_loss = (replayed_loss - loss).abs() <= LOSS_TOLERANCE * loss.abs()
        is_same_update = replayed.dist(plain) <= UPDATE_TOLERANCE * start.dist(plain)
        if loss.isfinite() and not (is_same_loss and is_same_update):
            self._give_up("its first replay differed from a plain step")
        return loss

    def _flat_weights(self) -> Tensor:
        return torch.cat([weight.detach().flatten() for weight in self.weights])

    def _give_up(self, reason: str) -> None:
        self.recordings, self.has_failed = {}, True
        warn(f"this run takes plain steps, which are slower than a CUDA graph, since {reason}")
