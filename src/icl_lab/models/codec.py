"""A codec: all that a transformer knows of its kind of prompt.

There is one for points (`points/codecs.py`), one for tokens (`tokens.py`) and one for the digits of
arithmetic (`tasks/arithmetic/models/codec.py`).
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from torch import Tensor, nn

from icl_lab.core.answers import Answers
from icl_lab.core.prompts import Inputs
from icl_lab.core.spaces import LabelSpace


class Codec(nn.Module, ABC):
    """Embeds prompts as tokens, says which tokens answer, and decodes their outputs.

    The defaults are for one token per point, with the answers given in one pass.
    """

    tokens_per_point = tokens_per_query = 1
    queries_in_pass: int | None = None  # by default, as many as a pass has room for
    answer_tokens = "queries"  # the one of `spans` that an answer is read from
    has_unscored_targets = False
    has_few_logits = True  # if so, a GPU computes those of unscored tokens too
    probes_after_norm = False  # whether a probe reads the last layer after the final norm
    mixer_in_site_names = "."  # as in `layers.0.heads`

    def __init__(self, labels: LabelSpace, longest_context: int | None = None) -> None:
        """Make a codec whose output at one token predicts one of `labels`: a label, a token or a
        digit."""
        super().__init__()
        self.labels, self.longest_context = labels, longest_context

    @abstractmethod
    def check(self, *inputs: Any, **named_inputs: Any) -> None:
        """Raise InputError for a prompt that does not fit. Nothing is ever cut short."""

    @abstractmethod
    def embed(self, *inputs: Any, **named_inputs: Any) -> tuple[Tensor, Any]:
        """Return the tokens [batch, tokens, width], and the `Structure` that says which may attend
        to which."""

    def answering(self, h: Tensor, structure: Any) -> Tensor:
        """Pick the last states that give an answer: [batch, points + queries, ..., width]."""
        return h

    def teacher_forced(self, prompts: Any) -> tuple[Inputs, Tensor]:
        """Return the arguments of `embed` for a training pass, and the targets of its outputs."""
        return prompts.inputs, prompts.training_targets

    def generate(self, query_outputs: Callable[..., Tensor], *inputs: Tensor) -> Tensor:
        """Return the queries' outputs without teacher forcing. `query_outputs` makes one pass."""
        return query_outputs(*inputs)

    def decode(self, outputs: Tensor) -> Answers:
        return self.labels.decode(outputs)

    def spans(self, points: int) -> dict[str, slice]:
        """Name the groups of tokens in a prompt that has so many `points` in its context."""
        end = points * self.tokens_per_point
        return {"context": slice(end), "queries": slice(end, None)}
