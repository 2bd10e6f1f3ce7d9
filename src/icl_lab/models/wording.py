"""A task's prompts as text for a language model, and its text as an answer."""

import math
import re
from abc import abstractmethod
from collections.abc import Iterator, Sequence

import torch
from torch import Tensor

from icl_lab.core.prompts import Predictor
from icl_lab.core.spaces import LARGEST, MAX_DIGITS, Classes, Space, Tokens
from icl_lab.errors import InputError
from icl_lab.models.digits import spread, written_at_scale
from icl_lab.models.template import Pieces, Template, around_answer, pieces

OF_POINTS, OF_TOKENS = "{x} -> {y}\n", "{y} "
IN_THOUSANDS = r"[1-9][0-9]{0,2}(?:,[0-9]{3})+(?![0-9])"
WHOLE_NUMBER = rf"[-+]?(?:{IN_THOUSANDS}|0|[1-9][0-9]{{0,{MAX_DIGITS - 1}}})(?:\.0+(?![0-9]))?"
# Without a point, the comma of a real number such as 1,234 may be a decimal comma.
REAL_NUMBER = rf"[-+]?(?:{IN_THOUSANDS}\.[0-9]+|[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"
START_OF_NUMBER = r"[-+]?(?:\d{1,16}(?:,\d{0,3}){0,5})?(?:\.\d{0,24})?(?:(?<=\d)[eE][-+]?\d{0,3})?"
NEAR_ORIGIN = 0.05  # a query within it keeps its own digits, however wide its context is
# The most that a template's `decimals` may change numbers by, as a share of their root mean square.
MAX_ROUNDING = {"labels": 0.1, "inputs": 0.5}


class Wording:
    """Writes one task's prompts as text by a template, and reads answers back from text."""

    def __init__(self, template: Template, space: Space) -> None:
        self.template, self.space = template, space
        self.is_of_tokens = isinstance(space, Tokens)
        example = template.example or (OF_TOKENS if self.is_of_tokens else OF_POINTS)
        self._start, self.ending = around_answer(example)
        self._opening, self._arrow = self._start[0][0], self._start[-1][0]  # around an example's x
        self._query = self._start if template.query is None else pieces(template.query)

        count = space.count if isinstance(space, Classes) else 0
        if template.labels and len(template.labels) != count:
            wanted = f"takes {count}" if count else "has numbers for answers"
            raise InputError(
                f"the template has {len(template.labels)} labels, and this task {wanted}"
            )
        self.labels = template.labels or tuple(map(str, range(count)))  # none for numbers
        self._numbers = {label.casefold(): number for number, label in enumerate(self.labels)}
        for key, part in (("example", self._start), ("query", self._query)):
            if self.is_of_tokens and any(name for _, name in part):
                raise InputError(f"the template's {key} has an x, and tokens have only {{y}}")
            if not self.is_of_tokens and not any(name for _, name in part):
                raise InputError(f"the template's {key} lacks {{x}}")

        # A space before the answer is left for the model to write: most tokens begin with theirs.
        asked, shown = (_last_character(part) for part in (self._query, self._start))
        if self.is_of_tokens:
            asked, shown = asked or self.ending[-1], shown or self.ending[-1]
        self.gap = " " if asked == " " or (shown == " " and not asked.isspace()) else ""

    def check(self, *inputs: Tensor) -> None:
        """Refuse a batch of prompts that the template would not show whole."""
        if self.is_of_tokens:
            return
        x, y, _ = inputs
        self.check_width(x.shape[-1])
        if (decimals := self.template.decimals) is None:
            return
        for what, numbers in (("labels", y.double()), ("inputs", x.double())):
            lost = (numbers - numbers.round(decimals=decimals)).norm()
            if lost > MAX_ROUNDING[what] * numbers.norm():
                raise InputError(
                    f"the template's decimals: {decimals} would change these {what} by "
                    f"{lost / numbers.norm():.0%}. Leave that key out, or raise it"
                )

    def check_width(self, dim: int) -> None:
        """Refuse a template that does not show exactly `dim` coordinates. Leaving one out would
        make the task look harder than it is."""
        wanted = {f"x{number + 1}" for number in range(dim)}
        for key, part in (("example", self._start), ("query", self._query)):
            names = {name for _, name in part if name}
            if extra := names - wanted - {"x"}:
                raise InputError(
                    f"the template's {key} has {{{min(extra)}}}, and x has width {dim}"
                )
            if names and "x" not in names and (lacking := wanted - names):
                raise InputError(f"the template's {key} lacks {{{min(lacking)}}}")

    def prompts(self, *inputs: Tensor) -> list[str]:
        """Write one prompt, which has no batch axis, as a text for each query. An answer follows
        each text after `gap`."""
        texts = self._of_tokens(*inputs) if self.is_of_tokens else self._of_points(*inputs)
        return [text.removesuffix(" ") for text in texts]

    def _of_tokens(self, context: Tensor, queries: Tensor) -> Iterator[str]:
        text = self.template.intro
        for place, token in enumerate(torch.cat([context, queries]).tolist()):
            text += self._filled(self._start, []) + self.labels[token] + self.ending
            if place >= len(context):
                yield text + self._filled(self._query, [])

    def _of_points(self, x: Tensor, y: Tensor, queries: Tensor) -> Iterator[str]:
        self.check_width(queries.shape[-1])
        # The context alone decides its own digits, so that no query changes another's prompt.
        text, spreads = self.template.intro, list(map(spread, x.T.tolist()))
        for point, label in zip(x.tolist(), self._shown_labels(y.tolist()), strict=True):
            text += self._filled(self._start, self._shown(point, spreads)) + label + self.ending
        for query in queries.tolist():
            yield text + self._filled(self._query, self._shown_query(query, spreads))

    def _shown(self, point: Sequence[float], spreads: Sequence[float]) -> list[str]:
        pairs = zip(point, spreads, strict=True)
        return [self._number(number, scale or abs(number)) for number, scale in pairs]

    def _shown_query(self, query: Sequence[float], spreads: Sequence[float]) -> list[str]:
        if 0 < (size := max(map(abs, query))) < NEAR_ORIGIN:
            spreads = [min(scale, size) for scale in spreads]
        return self._shown(query, spreads)

    def _shown_labels(self, y: Sequence[float]) -> list[str]:
        if self.labels:
            return [self.labels[int(label)] for label in y]
        if self.space.is_discrete:
            return [str(int(label)) for label in y]
        scale = spread(y) or math.inf
        return [self._number(float(label), min(scale, abs(label))) for label in y]

    def _number(self, number: float, scale: float) -> str:
        if not isinstance(number, float):
            return str(number)
        if self.template.decimals is None:
            return written_at_scale(number, scale)
        return f"{number:z.{self.template.decimals}f}"

    def _filled(self, part: Pieces, numbers: Sequence[str]) -> str:
        values = {f"x{place + 1}": number for place, number in enumerate(numbers)}
        values["x"] = self.template.separator.join(numbers)
        return "".join(plain + (values[name] if name else "") for plain, name in part)

    def is_unfinished(self, text: str) -> bool:
        """Return whether more text could still change what `read` makes of `text`."""
        text = _plain(text)
        if "\n" in text:
            return False
        if self.labels:
            if any(label.startswith(text) for label in self._numbers):
                return True
        elif re.fullmatch(START_OF_NUMBER, text):
            return True
        answer, rest = self._split(text)
        if not answer:
            return False
        ending = self.ending.casefold()
        if len(ending) == 1 and not self.is_of_tokens and rest.startswith(ending):
            return rest == ending or self._runs_into_digits(rest)
        return rest != ending and ending.startswith(rest)

    def read(self, text: str) -> float:
        """Return the answer that `text` starts with. That is NaN unless the template's ending or
        the end of the line follows, so that neither a sentence nor a part of a number is an
        answer."""
        answer, rest = self._split(_plain(text))
        ending = self.ending.casefold()
        line, line_ended, _ = rest.partition("\n")
        is_ended = rest.startswith(ending) or (line_ended and ending.startswith(line.rstrip()))
        if not (answer and is_ended) or self._runs_into_prose(line) or self._runs_into_digits(line):
            return math.nan
        if self.labels:
            return self._numbers[answer]
        number = float(answer.replace(",", ""))
        return number if abs(number) <= LARGEST else math.nan

    def _split(self, text: str) -> tuple[str, str]:
        """Split `text` into the longest label or number that it starts with, and the rest."""
        if self.labels:
            starts = [label for label in self._numbers if text.startswith(label)]
            answer = max(starts, key=len, default="")
            has_zeros = answer.isdecimal() and not self.is_of_tokens  # 1.0 is the class 1
            rest = text[len(answer) :]
            return answer, re.sub(r"^\.0+(?![0-9])", "", rest) if has_zeros else rest
        match = re.match(WHOLE_NUMBER if self.space.is_discrete else REAL_NUMBER, text)
        answer = match[0] if match else ""
        if "," in (self.ending, self.template.separator):  # 12,180 may then be two numbers
            answer = answer.partition(",")[0]
        return answer, text[len(answer) :]

    def _runs_into_digits(self, line: str) -> bool:
        """Return whether an ending of one character may instead be inside a number, as in 12,180 or
        6.5. It is not, where the digits after it turn out to be the next example."""
        if self.is_of_tokens or len(self.ending) > 1 or not line[1:2].isdecimal():
            return False
        arrow = _plain(self._arrow.strip()) or self._arrow
        return not (arrow and arrow in line[1:])

    def _runs_into_prose(self, line: str) -> bool:
        """Return whether an ending of only spaces is followed by something other than an example,
        as in "0 or 1" and "12 + 5"."""
        words = line.split()
        if not (self.ending.isspace() and words):
            return False
        if opening := self._opening.casefold().split():
            return not (words[0].startswith(opening[0]) or opening[0].startswith(words[0]))
        if self.is_of_tokens:
            return not any(label.startswith(words[0]) for label in self._numbers)
        return not re.match(r"-?([0-9]|$)", line.lstrip())

    def logits(self, log_probabilities: Tensor) -> Tensor:
        """Turn log probabilities [batch, queries, labels] into logits of the shape that `Answers`
        has for this task."""
        if self.space.logit_shape():
            return log_probabilities.log_softmax(-1)
        return log_probabilities[..., 1] - log_probabilities[..., 0]


def _plain(text: str) -> str:
    return text.lstrip(" \t").replace("−", "-").casefold()


def _last_character(part: Pieces) -> str:
    return "".join(plain + (name or "") for plain, name in part)[-1:]


class TextPredictor(Predictor):
    """A language model, on this machine or behind a server."""

    wording: Wording

    @abstractmethod
    def check(self) -> None:
        """Refuse a model that cannot be asked, before any work."""

    @abstractmethod
    def check_prompt(self, *inputs: Tensor) -> None:
        """Refuse a prompt that the model cannot read, before any work."""
