"""Numbers as rows of symbols of a fixed length, for models that start from scratch.

A symbol is only an index into random embeddings, as in the paper's cipher: a model is given
neither the digits' values nor their order.
"""

import math
from abc import ABC, abstractmethod

import torch
from torch import Tensor

from icl_lab.tasks.arithmetic.data import ArithmeticData
from icl_lab.tasks.arithmetic.notation import NOTATIONS, NUMBER_WORDS, split_words


class Spelling(ABC):
    """A way to write numbers as rows of symbols, and to read z back."""

    symbols: int  # how many there are. The next index is the blank
    operand_places: int
    z_places: int
    z_range: tuple[int, int]  # what can be spelled
    is_columnwise: bool  # whether a place of z follows from the operands' places up to it

    @abstractmethod
    def spell(self, numbers: Tensor, places: int) -> Tensor:  # [..., places]
        ...

    def spell_z(self, z: Tensor) -> Tensor:
        return self.spell(z, self.z_places)

    @abstractmethod
    def read(self, rows: Tensor) -> Tensor:
        """Return the z that each row spells, as float64, or NaN where it spells no number."""


def spelling_of(data: ArithmeticData, digit_order: str = "lowest_first") -> Spelling:
    """Return the spelling of a task's numbers. It has room for coefficients up to 9 at least, so
    that held-out tasks fit too."""
    is_signed = not data.modulus and data.z_range(data)[0] < 0
    coefficient = max(9, int(data.table.abs().max()))
    largest = (
        data.modulus - 1 if data.modulus else data.variables * coefficient * (10**data.digits - 1)
    )
    if data.notation == "words":
        return WordRows(data, largest, is_signed)
    digit_rows = HighestDigitFirst if digit_order == "highest_first" else DigitRows
    return digit_rows(data, largest, is_signed)


class DigitRows(Spelling):
    """Decimal digits with the least significant first, as carries travel. A negative z is in ten's
    complement."""

    symbols = 10

    def __init__(self, data: ArithmeticData, largest: int, is_signed: bool) -> None:
        self.operand_places, self.z_places = data.digits, len(str(largest * (1 + is_signed)))
        lowest = -(10**self.z_places) // 2 if is_signed else 0
        self.z_range = lowest, lowest + 10**self.z_places - 1
        self.is_columnwise = not data.modulus

    def spell(self, numbers: Tensor, places: int) -> Tensor:
        # Not one division by a tensor of powers: compiled for a CPU, its padding divides by zero.
        return torch.stack([numbers // 10**place for place in range(places)], -1) % 10

    def read(self, rows: Tensor) -> Tensor:
        z = (rows.cpu() * 10 ** torch.arange(self.z_places)).sum(-1)
        return torch.where(z > self.z_range[1], z - 10**self.z_places, z).double()


class HighestDigitFirst(DigitRows):
    """z as people write it, padded with zeros. Its first digit depends on all the operands'."""

    def __init__(self, data: ArithmeticData, largest: int, is_signed: bool) -> None:
        super().__init__(data, largest, is_signed)
        self.is_columnwise = False

    def spell_z(self, z: Tensor) -> Tensor:
        return super().spell_z(z).flip(-1)

    def read(self, rows: Tensor) -> Tensor:
        return super().read(rows.flip(-1))


class WordRows(Spelling):
    """English words in their own order, then padding."""

    _WORDS = ("", *NUMBER_WORDS)
    symbols = len(_WORDS)
    is_columnwise = False

    def __init__(self, data: ArithmeticData, largest: int, is_signed: bool) -> None:
        self.notation, digits = NOTATIONS["words"], len(str(largest))
        self.operand_places = len(self._indices(10**data.digits - 1))
        self.z_places = len(self._indices(10**digits - 1)) + is_signed
        self.z_range = -(10**digits - 1) * is_signed, 10**digits - 1

    def _indices(self, number: int) -> list[int]:
        return [self._WORDS.index(word) for word in split_words(self.notation.write(number))]

    def spell(self, numbers: Tensor, places: int) -> Tensor:
        distinct, where = numbers.unique(return_inverse=True)
        rows = [(self._indices(number) + [0] * places)[:places] for number in distinct.tolist()]
        return numbers.new_tensor(rows).view(-1, places)[where]

    def read(self, rows: Tensor) -> Tensor:
        numbers = []
        for row in rows.reshape(-1, self.z_places).tolist():
            number = self.notation.guess(" ".join(self._WORDS[index] for index in row))
            spelled = [] if number is None else self._indices(number)
            is_exact = spelled and spelled + [0] * (len(row) - len(spelled)) == row
            numbers.append(number if is_exact else math.nan)
        return torch.tensor(numbers, dtype=torch.float64).view(rows.shape[:-1])
