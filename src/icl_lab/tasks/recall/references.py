"""Looking a key up, and guessing among the values that were shown."""

from dataclasses import dataclass

import torch
from torch import Tensor

from icl_lab.tasks.recall.data import BLANK, RecallData
from icl_lab.tokens.references import TokenReference, shown_so_far


@dataclass(frozen=True)
class Lookup(TokenReference):
    """Answers a key with the value that last followed it. For a key that has had no value, and for
    any other token, the values not shown yet are equally likely."""

    data: RecallData

    def probabilities(self, tokens: Tensor, first: int) -> Tensor:
        weights = torch.zeros(*tokens[:, first:].shape, self.data.vocabulary, dtype=torch.float64)
        first_value = self.data.first_value
        for row, sequence in enumerate(tokens.tolist()):
            value_of, previous = dict[int, int](), BLANK
            unshown = torch.ones(self.data.vocabulary - first_value, dtype=torch.float64)
            for place, token in enumerate(sequence):
                if token >= first_value:
                    unshown[token - first_value] = 0
                    if BLANK < previous < first_value:
                        value_of[previous] = token
                previous = token
                if place >= first and token in value_of:
                    weights[row, place - first, value_of[token]] = 1
                elif place >= first:
                    weights[row, place - first, first_value:] = unshown if unshown.any() else 1
        return weights / weights.sum(-1, keepdim=True)


@dataclass(frozen=True)
class AnyValue(TokenReference):
    """Guesses evenly among the values so far, whatever the key, or among all before the first."""

    data: RecallData

    def probabilities(self, tokens: Tensor, first: int) -> Tensor:
        is_value = torch.arange(self.data.vocabulary) >= self.data.first_value
        shown = is_value & shown_so_far(tokens, first, self.data.vocabulary)
        weights = shown.where(shown.any(-1, keepdim=True), is_value).double()
        return weights / weights.sum(-1, keepdim=True)
