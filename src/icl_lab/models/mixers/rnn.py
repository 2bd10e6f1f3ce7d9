"""torch's LSTM and GRU as mixers. Each counts as one head."""

from typing import ClassVar

import torch
from torch import Tensor, nn

from icl_lab.models.mixers.base import Causal, Mixer, MixerSpec, Structure, in_full_precision
from icl_lab.models.sites import Site

State = Tensor | tuple[Tensor, ...]  # a GRU's one or an LSTM's two, each [1, batch, width]


class RecurrentNetwork(Mixer):
    has_heads = False
    layer_type: ClassVar[type[nn.LSTM | nn.GRU]]
    state_vectors: ClassVar[int]

    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.rnn = self.layer_type(width, width, batch_first=True)
        self.heads = Site()
        self.mix = nn.Linear(width, width, False)

    @classmethod
    def state_size(cls, spec: MixerSpec, context_tokens: int) -> int:
        return cls.state_vectors * spec.width

    @classmethod
    def cost(cls, spec: MixerSpec, context_tokens: int) -> float:
        return 18 * spec.width**2

    def forward(self, h: Tensor, structure: Structure) -> Tensor:
        assert isinstance(structure, Causal)
        with in_full_precision(h):
            outputs = self._outputs(h.to(self.mix.weight.dtype), structure)
        return structure.kept(self.join(outputs[:, None]))

    def _outputs(self, h: Tensor, structure: Causal) -> Tensor:
        if structure.queries <= 1:
            return self.rnn(h)[0]
        context, queries = structure.split(h)
        state = None
        if context.shape[1]:  # torch refuses an empty sequence
            context, state = self.rnn(context)
            state = _repeated(state, structure.queries)
        answers = self.rnn(queries.flatten(0, 1), state)[0]
        return torch.cat([context, answers.reshape(len(h), -1, h.shape[-1])], 1)


class Lstm(RecurrentNetwork):
    name, layer_type, state_vectors = "lstm", nn.LSTM, 2


class Gru(RecurrentNetwork):
    name, layer_type, state_vectors = "gru", nn.GRU, 1


def _repeated(state: State, count: int) -> State:
    if isinstance(state, Tensor):
        return state.repeat_interleave(count, 1)
    return tuple(part.repeat_interleave(count, 1) for part in state)
