"""Prompts as users' code sees them: always as `x`, `y` and `queries`.

One analysis or predictor of a user's serves every task, so it has one signature. In that form a
token is a point of width 1 whose label is 0. Nothing inside the lab works with that form.
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from icl_lab.core.prompts import Inputs, Points, Prompts, Sequences
from icl_lab.core.spaces import Space, Tokens


@dataclass(frozen=True)
class _PublicSequences(Points):
    @property
    def tokens(self) -> Tensor:
        """The whole sequences, [batch, tokens]."""
        return torch.cat([self.x, self.queries], 1)[..., 0]


def public_prompts(prompts: Prompts) -> Points:
    """Return a batch of any kind as an `icl_lab.Prompts`."""
    if isinstance(prompts, Points):
        return prompts
    assert isinstance(prompts, Sequences)
    x, y, queries = public_inputs(*prompts.inputs)
    truth = {"clean_y": prompts.context_targets, "targets": prompts.targets}
    return _PublicSequences(x, y, queries=queries, parameters=prompts.parameters, **truth)


def public_inputs(*inputs: Tensor) -> Inputs:
    """Return the inputs of any kind of prompt as x, y and queries."""
    if len(inputs) == 3:
        return inputs
    context, queries = inputs
    return context[..., None], torch.zeros(context.shape), queries[..., None]


def parse_inputs(x_space: Space, y_space: Space, x: Tensor, y: Tensor, queries: Tensor) -> Inputs:
    """Check a user's batch of float64 numbers, and return it as the inputs of a predictor."""
    if not isinstance(x_space, Tokens):
        return x_space.parse("x", x), y_space.parse("y", y), x_space.parse("queries", queries)
    x_space.check_length(x.shape[1] + queries.shape[1])
    name = "queries" if x.shape[1] else "tokens"
    return x_space.parse("x", x[..., 0]), x_space.parse(name, queries[..., 0])


def asking_every_token(tokens: Tensor) -> Inputs:
    """Return sequences [batch, tokens] as x, y and queries, with an empty context and every token a
    query."""
    return public_inputs(tokens[:, :0], tokens)
