"""What the numbers of a prompt can be, and how a network takes labels in and gives them out."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from torch import Tensor
from torch.nn import functional as F

from icl_lab.core.answers import Answers
from icl_lab.core.arrays import shortest_floats
from icl_lab.errors import InputError

MAX_DIGITS = 15  # of any number, so that a float64 holds it exactly
MAX_TOKENS = 10_000  # in a sequence
MAX_LOGITS = 50_000_000  # in the answer to one sequence: its tokens × the vocabulary
LARGEST = 10**MAX_DIGITS  # far beyond any input, and small enough that its square fits fp32


class Space(ABC):
    """The values that an input or a label can take."""

    is_discrete: ClassVar[bool] = True

    dim: int = 1  # how many numbers make one value, such as a point's x

    @abstractmethod
    def parse(self, key: str, numbers: Tensor) -> Tensor:
        """Check a user's float64 `numbers`, and convert them to this space's dtype. An error calls
        them `key`."""

    def to_json(self, values: Tensor) -> list[Any]:
        return values.long().tolist()

    def logit_shape(self) -> tuple[int, ...] | None:
        """Return the shape of one answer's logits, or None if a network's answers have none."""
        return None


@dataclass(frozen=True)
class Integers(Space):
    """Whole numbers, as arithmetic has them."""

    dim: int = 1

    def parse(self, key: str, numbers: Tensor) -> Tensor:
        if len(broken := numbers[numbers % 1 != 0]):
            raise InputError(f"{key} has {float(broken[0])}, and arithmetic takes whole numbers")
        return numbers.long()


class LabelSpace(Space):
    """Labels that a network reads from one token, and answers at one token."""

    @property
    def width(self) -> int:
        """How many numbers a label goes in as, and comes out as."""
        return 1

    @abstractmethod
    def encode(self, y: Tensor, signed: bool) -> Tensor:
        """Return labels as a network's input, [..., width]. With `signed`, two classes are ±1,
        which leaves 0 to mean no label."""

    @abstractmethod
    def loss(self, outputs: Tensor, truth: Tensor) -> Tensor:
        """Return a loss for each of `truth`. `outputs` have one more axis if `width` is over 1."""

    @abstractmethod
    def decode(self, outputs: Tensor) -> Answers: ...


@dataclass(frozen=True)
class Reals(LabelSpace):
    """Real numbers. As labels, their loss is the squared error."""

    is_discrete: ClassVar[bool] = False

    dtype: torch.dtype = torch.float64  # of a user's numbers. Their predictor may need every digit
    dim: int = 1

    def parse(self, key: str, numbers: Tensor) -> Tensor:
        return numbers.to(self.dtype)

    def to_json(self, values: Tensor) -> list[Any]:
        return shortest_floats(values)

    def encode(self, y: Tensor, signed: bool) -> Tensor:
        return y[..., None]

    def loss(self, outputs: Tensor, truth: Tensor) -> Tensor:
        return (outputs - truth).square()

    def decode(self, outputs: Tensor) -> Answers:
        return Answers(outputs)


@dataclass(frozen=True)
class Signs(Reals):
    """Real labels that happen to be ±1. A network gives the logit of +1."""

    def logit_shape(self) -> tuple[int, ...]:
        return ()

    def loss(self, outputs: Tensor, truth: Tensor) -> Tensor:
        return F.binary_cross_entropy_with_logits(outputs, (truth > 0).float(), reduction="none")

    def decode(self, outputs: Tensor) -> Answers:
        return Answers(2 * Answers.from_logits(outputs).predictions - 1, outputs)


@dataclass(frozen=True)
class Classes(LabelSpace):
    """Labels from 0 to count − 1. Two classes take one logit, and more take one each."""

    count: int = 2

    @property
    def width(self) -> int:
        return 1 if self.count == 2 else self.count

    def logit_shape(self) -> tuple[int, ...]:
        return () if self.count == 2 else (self.count,)

    def is_invalid(self, numbers: Tensor) -> Tensor:
        """Return which of `numbers` are not a class of this space."""
        return (numbers % 1 != 0) | (numbers < 0) | (numbers >= self.count)

    def parse(self, key: str, numbers: Tensor) -> Tensor:
        if len(invalid := self.is_invalid(numbers).nonzero()):
            row, index = invalid[0].tolist()
            allowed = "0 or 1" if self.count == 2 else f"a whole number from 0 to {self.count - 1}"
            raise InputError(f"{key}.{index} is {numbers[row, index]:g}, and a label is {allowed}")
        return numbers.float()

    def encode(self, y: Tensor, signed: bool) -> Tensor:
        if self.count > 2:
            return (y[..., None] == torch.arange(self.count, device=y.device)).to(y.dtype)
        return (2 * y - 1 if signed else y)[..., None]

    def loss(self, outputs: Tensor, truth: Tensor) -> Tensor:
        if self.count > 2:
            return -outputs.log_softmax(-1).gather(-1, truth.long()[..., None])[..., 0]
        return F.binary_cross_entropy_with_logits(outputs, truth, reduction="none")

    def decode(self, outputs: Tensor) -> Answers:
        return Answers.from_logits(outputs)


@dataclass(frozen=True)
class Tokens(Classes):
    """A vocabulary of `count` tokens. Each has a logit, even where there are only two."""

    @property
    def width(self) -> int:
        return self.count

    def logit_shape(self) -> tuple[int, ...]:
        return (self.count,)

    def loss(self, outputs: Tensor, truth: Tensor) -> Tensor:
        losses = F.cross_entropy(outputs.flatten(0, -2), truth.flatten(), reduction="none")
        return losses.view(truth.shape)

    def check_length(self, length: int) -> None:
        """Refuse a sequence that is too long, or whose answer would take too much memory."""
        if length > (most := min(MAX_TOKENS, MAX_LOGITS // self.count)):
            cause = f", with a vocabulary of {self.count:,}" if most < MAX_TOKENS else ""
            raise InputError(f"a sequence of {length} tokens is too long: at most {most:,}{cause}")

    def parse(self, key: str, numbers: Tensor) -> Tensor:
        if len(invalid := self.is_invalid(numbers).nonzero()):
            row, index = invalid[0].tolist()
            raise InputError(
                f"{key}.{index} is {numbers[row, index]:g}, "
                f"and a token is a whole number from 0 to {self.count - 1}"
            )
        return numbers.long()
