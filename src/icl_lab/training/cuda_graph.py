"""A whole training step, recorded once as a CUDA graph and then replayed.

A small model's step is hundreds of tiny kernels, and launching them from Python takes several
times as long as running them. A replay is one launch, and unlike `torch.compile` it needs no time
to start.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from icl_lab.core.prompts import Prompts

# These are real steps. They make the optimisers' state, which a recording must find in place.
STEPS_BEFORE_RECORDING = 2


class GraphedStep:
    """Runs a training step by replaying a CUDA graph, which is recorded anew when the batch's
    shapes change."""

    def __init__(self, step: Callable[[Prompts], Tensor], device: torch.device) -> None:
        """Wrap `step`, which returns its loss. It must draw no random number, and read no value on
        the host."""
        self.step, self.device = step, device
        self.shapes: list[torch.Size] = []
        self.steps_at_these_shapes = 0
        self.recording: tuple[torch.cuda.CUDAGraph, Prompts, Tensor] | None = None

    def __call__(self, prompts: Prompts) -> Tensor:
        shapes = [part.shape for part in prompts.tensors().values()]
        if shapes != self.shapes:  # a curriculum has moved on
            self.shapes, self.steps_at_these_shapes, self.recording = shapes, 0, None
        self.steps_at_these_shapes += 1
        if self.steps_at_these_shapes <= STEPS_BEFORE_RECORDING:
            return self.step(prompts)

        with torch.cuda.device(self.device):
            if self.recording is None:
                self.recording = self._record(prompts.to(self.device))
            graph, inputs, loss = self.recording
            for name, source in prompts.tensors().items():
                if source.is_cpu:  # a copy from pageable memory may wait for the last step
                    source = source.contiguous().pin_memory()
                getattr(inputs, name).copy_(source, non_blocking=True)
            graph.replay()
        return loss.clone()

    def _record(self, inputs: Prompts) -> tuple[torch.cuda.CUDAGraph, Prompts, Tensor]:
        # cuBLAS keeps a workspace for each stream, so graphs that run at once need their own.
        stream = torch.cuda.current_stream()
        if stream == torch.cuda.default_stream():  # which cannot be recorded
            stream = torch.cuda.Stream()
        graph = torch.cuda.CUDAGraph()
        with torch.cuda.graph(graph, stream=stream):
            loss = self.step(inputs)
        return graph, inputs, loss
