"""Steps of the chunked mixers: against transformers' CPU path, and at ten times the length.

The other side is the same model, with transformers' function in place of our recurrence.
"""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

from torch import Tensor
from torch.nn import functional as F

from icl_lab.bench.rows import Row, gain_row, growth_row
from icl_lab.bench.steps import Side, in_turns
from icl_lab.models.backbone import Block
from icl_lab.models.mixers.base import Causal, Structure
from icl_lab.models.mixers.linear import GatedDeltaNet, Mamba2
from icl_lab.models.mixers.recurrence import CHUNK, RecurrenceInputs
from icl_lab.runs.run_file import read_run_file
from icl_lab.training.hardware import Hardware
from icl_lab.training.trainer import Trainer

TOKENS, BATCH, WIDTH, HEADS = 256, 8, 64, 2
THEIR_CHUNKS = {"mamba2": 256, "gated_delta": 64}  # tokens in each, by default


class TheirMamba2(Mamba2):
    """Our Mamba-2 layer, with transformers' scan in place of our recurrence."""

    def __init__(self, width: int, heads: int, chunk: int) -> None:
        super().__init__(width, heads)
        self.chunk = chunk

    def forward(self, h: Tensor, structure: Structure) -> Tensor:
        from transformers.models.mamba2.modeling_mamba2 import mamba2_chunk_scan

        c, b = F.silu(self.qk(h))[:, :, None].chunk(2, -1)
        x = F.silu(self.v(h)).unflatten(-1, (self.head_count, -1))
        steps = F.softplus(self.decay.to_step(h) + self.decay.step_bias)
        read = mamba2_chunk_scan(x, steps, -self.decay.log_rate.exp(), b, c, self.chunk)
        read = read[0] if isinstance(read, tuple) else read
        inputs = RecurrenceInputs(c, b, x.transpose(1, 2))
        return self.join(self.finish(read.reshape(x.shape).transpose(1, 2), inputs, h))


class TheirGatedDeltaNet(GatedDeltaNet):
    """Our gated DeltaNet layer, with transformers' delta rule in place of our recurrence."""

    def __init__(self, width: int, heads: int, chunk: int) -> None:
        super().__init__(width, heads)
        self.chunk = chunk

    def read(self, inputs: RecurrenceInputs, structure: Causal) -> Tensor:
        from transformers.models.qwen3_next.modeling_qwen3_next import torch_chunk_gated_delta_rule

        q, k, v, log_decay, beta, _ = inputs.map(lambda part: part.transpose(1, 2))
        assert log_decay is not None
        assert beta is not None
        read, _ = torch_chunk_gated_delta_rule(q, k, v, log_decay[..., 0], beta[..., 0], self.chunk)
        return read.transpose(1, 2) * q.shape[-1] ** 0.5  # they divide q by √d


THEIRS: dict[str, type[TheirMamba2 | TheirGatedDeltaNet]] = {
    "mamba2": TheirMamba2,
    "gated_delta": TheirGatedDeltaNet,
}


def side(mixer: str, tokens: int, their_chunk: int | None, hardware: Hardware) -> Side:
    """Set up a model to time: with transformers' recurrence in chunks of `their_chunk`, or without
    that with ours."""
    model = {"mixer": mixer, "mlp": "none", "width": WIDTH, "heads": HEADS}
    config = read_run_file({"data": {"points": tokens}, "model": model})
    hardware.activate()
    network = config.new_network()
    for block in network.modules():
        if their_chunk and isinstance(block, Block):
            block.mixer = THEIRS[mixer](WIDTH, HEADS, their_chunk)
            block.start_as_identity()
    trainer, prompts = Trainer(network, config.train, "fp32"), config.data.batch(BATCH, 0, 1)
    trainer.advance(prompts.first_points(1))  # so that the optimisers' state is not counted
    return Side(lambda _: prompts, trainer.advance, "cpu")


def rows(hardware: Hardware) -> Iterator[Row]:
    if hardware.device != "cpu":
        return
    one_thread = replace(hardware, threads=1)
    for mixer, their_chunk in THEIR_CHUNKS.items():
        shapes = (TOKENS, None), (10 * TOKENS, None), (TOKENS, their_chunk), (TOKENS, CHUNK)
        sides = [partial(side, mixer, *shape) for shape in shapes]
        ours, longer, theirs, theirs_in_our_chunks = in_turns(sides, one_thread)
        measure = f"a step: {mixer}, {TOKENS} tokens"
        note = f"against transformers' recurrence, in its default chunks of {their_chunk}"
        yield gain_row(measure, theirs.seconds, ours.seconds, "s", note)
        note = f"against transformers' recurrence, set to our chunks of {CHUNK}"
        yield gain_row(
            f"{measure}, same chunks", theirs_in_our_chunks.seconds, ours.seconds, "s", note
        )
        measure, note = f"ten times the length: {mixer}", "against a tenth"
        yield growth_row(f"{measure}, time", ours.seconds, longer.seconds, "s", note)
        yield growth_row(f"{measure}, memory", ours.megabytes, longer.megabytes, "MB", note)
