"""Arithmetic as text: in the paper's cipher, in plain digits, or in English words."""

import re
from abc import ABC, abstractmethod
from collections.abc import Sequence

from icl_lab.core.spaces import MAX_DIGITS


class Notation(ABC):
    """A way to write numbers and prompts as text, and to read a number back."""

    longest_number: int  # in characters

    @abstractmethod
    def write(self, number: int) -> str: ...

    @abstractmethod
    def guess(self, text: str) -> int | None:
        """Return the number that `text` is, if it is one. For other text the result is
        arbitrary."""

    @abstractmethod
    def prompt(self, x: Sequence[Sequence[int]], y: Sequence[int], query: Sequence[int]) -> str: ...

    def read(self, text: str) -> int | None:
        """Return the number that is written exactly as `text`, or None. So `012` is no number."""
        number = self.guess(text)
        if number is None or abs(number) >= 10**MAX_DIGITS or self.write(number) != text:
            return None
        return number


class Symbols(Notation):
    """Decimal numbers, with one of ten `symbols` for each digit."""

    longest_number = MAX_DIGITS + 1

    def __init__(self, symbols: str) -> None:
        self.encode = str.maketrans("0123456789", symbols)
        self.decode = str.maketrans(symbols, "0123456789")

    def write(self, number: int) -> str:
        return str(number).translate(self.encode)

    def guess(self, text: str) -> int | None:
        digits = text.translate(self.decode)
        return int(digits) if re.fullmatch(r"-?[0-9]{1,99}", digits) else None

    def prompt(self, x: Sequence[Sequence[int]], y: Sequence[int], query: Sequence[int]) -> str:
        examples = [[*operands, z] for operands, z in zip(x, y, strict=True)]
        return ",".join(f"({','.join(map(self.write, numbers))})" for numbers in (*examples, query))


_SMALL = (  # noqa: SIM905
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen "
    "sixteen seventeen eighteen nineteen"
).split()
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_SCALES = {"trillion": 10**12, "billion": 10**9, "million": 10**6, "thousand": 1000, "hundred": 100}
_VALUES = {
    word: value
    for value, word in [*enumerate(_SMALL), *zip(range(20, 100, 10), _TENS, strict=True)]
}
NUMBER_WORDS = (*_VALUES, *_SCALES, "minus")


def split_words(text: str) -> list[str]:
    return text.replace("-", " ").split()


class Words(Notation):
    """Numbers in English words."""

    longest_number = 200

    def write(self, number: int) -> str:
        if number < 0:
            return f"minus {self.write(-number)}"
        for word, scale in _SCALES.items():
            if number >= scale:
                count, rest = divmod(number, scale)
                return f"{self.write(count)} {word}" + (f" {self.write(rest)}" if rest else "")
        if number < 20:
            return _SMALL[number]
        return _TENS[number // 10 - 2] + (f"-{_SMALL[number % 10]}" if number % 10 else "")

    def guess(self, text: str) -> int | None:
        total = group = 0
        for word in split_words(text):
            if word == "hundred":
                group *= 100
            elif word in _SCALES:
                total, group = total + group * _SCALES[word], 0
            else:
                group += _VALUES.get(word, 0)
        return (total + group) * (-1 if text.startswith("minus") else 1)

    def prompt(self, x: Sequence[Sequence[int]], y: Sequence[int], query: Sequence[int]) -> str:
        asked = [f"{' and '.join(map(self.write, operands))} give" for operands in (*x, query)]
        answered = [f"{start} {self.write(z)}." for start, z in zip(asked, y, strict=False)]
        return " ".join([*answered, asked[-1]])


NOTATIONS: dict[str, Notation] = {
    "cipher": Symbols("^%{?!<>@;$"),
    "digits": Symbols("0123456789"),
    "words": Words(),
}
