"""A task's prompts as text for a language model, and its text as an answer."""

import math
import re
from abc import abstractmethod
from collections.abc import Sequence

import torch
from torch import Tensor

from icl_lab.core.prompts import Predictor
from icl_lab.core.spaces import LARGEST, MAX_DIGITS, Classes, Space, Tokens
from icl_lab.errors import InputError
from icl_lab.models.template import Pieces, Template, around_answer, pieces

OF_POINTS, OF_TOKENS = "{x} -> {y}\n", "{y} "
WHOLE_NUMBER = rf"0|-?[1-9][0-9]{{0,{MAX_DIGITS - 1}}}"
REAL_NUMBER = r"[-+]?(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:[eE][-+]?[0-9]+)?"


class Wording:
    """A template, fitted to the labels of one task."""

    def __init__(self, template: Template, space: Space) -> None:
        self.template, self.space = template, space
        self.is_of_tokens = isinstance(space, Tokens)
        example = template.example or (OF_TOKENS if self.is_of_tokens else OF_POINTS)
        self._start, self.ending = around_answer(example)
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

    def check_width(self, dim: int) -> None:
        """A coordinate that is left out would make the task look harder than it is."""
        wanted = {f"x{number + 1}" for number in range(dim)}
        for key, part in (("example", self._start), ("query", self._query)):
            names = {name for _, name in part if name}
            if extra := names - wanted - {"x"}:
                raise InputError(
                    f"the template's {key} has {{{min(extra)}}}, and x has width {dim}"
                )
            if names and "x" not in names and (lacking := wanted - names):
                raise InputError(f"the template's {key} lacks {{{min(lacking)}}}")

    def prompts(self, x: Tensor, y: Tensor, queries: Tensor) -> list[str]:
        """For one context, a text for each query. An answer follows it after `gap`."""
        self.check_width(queries.shape[-1])
        text, found = self.template.intro, []
        if self.is_of_tokens:
            for place, token in enumerate(torch.cat([x, queries])[:, 0].tolist()):
                text += self._example([], token)
                if place >= len(x):
                    found.append(text + self._filled(self._query, []))
        else:
            text += "".join(map(self._example, x.tolist(), y.tolist()))
            found = [text + self._filled(self._query, query) for query in queries.tolist()]
        return [prompt.removesuffix(" ") for prompt in found]

    def _example(self, point: Sequence[float], y: float) -> str:
        if self.labels:
            answer = self.labels[int(y)]
        else:
            answer = self._number(int(y) if self.space.is_discrete else float(y))
        return self._filled(self._start, point) + answer + self.ending

    def _filled(self, part: Pieces, point: Sequence[float]) -> str:
        numbers = list(map(self._number, point))
        values = {f"x{place + 1}": number for place, number in enumerate(numbers)}
        values["x"] = self.template.separator.join(numbers)
        return "".join(plain + (values[name] if name else "") for plain, name in part)

    def _number(self, number: float) -> str:
        return f"{number:z.{self.template.decimals}f}" if isinstance(number, float) else str(number)

    def is_unfinished(self, text: str) -> bool:
        """Whether what a model has written so far may still become a number and its ending."""
        number = r" ?-?\d*" if self.space.is_discrete else r" ?-?\d*(?:\.\d*)?"
        begun = (re.escape(self.ending[:length]) for length in range(len(self.ending)))
        return "\n" not in text and bool(re.fullmatch(f"{number}(?:{'|'.join(begun)})", text))

    def read(self, text: str) -> float:
        """The answer that `text` starts with. NaN unless it is followed by the template's ending or
        by the end of the line, so that neither a sentence nor a number cut short is an answer."""
        text = text.lstrip(" \t").casefold()
        if self.labels:
            starts = [label for label in self._numbers if text.startswith(label)]
            answer = max(starts, key=len, default="")
        else:
            match = re.match(WHOLE_NUMBER if self.space.is_discrete else REAL_NUMBER, text)
            answer = match[0] if match else ""
        rest, ending = text[len(answer) :], self.ending.casefold()
        line, line_ended, _ = rest.partition("\n")
        is_ended = rest.startswith(ending) or (line_ended and ending.startswith(line.rstrip()))
        if not (answer and is_ended) or self._runs_into_prose(line):
            return math.nan
        if self.labels:
            return self._numbers[answer]
        return float(answer) if abs(float(answer)) <= LARGEST else math.nan

    def _runs_into_prose(self, line: str) -> bool:
        """Tokens with only spaces between them have no ending that tells "0 1 1" from "0 or 1"."""
        between = self.ending + "".join(plain for plain, _ in self._start)
        if not (self.is_of_tokens and between.isspace() and line.strip()):
            return False
        return not any(label.startswith(line.split()[0]) for label in self._numbers)

    def logits(self, log_chances: Tensor) -> Tensor:
        """From [batch, queries, labels], to the shape that `Answers` has for this task."""
        if self.space.logit_shape():
            return log_chances.log_softmax(-1)
        return log_chances[..., 1] - log_chances[..., 0]


def _last_character(part: Pieces) -> str:
    return "".join(plain + (name or "") for plain, name in part)[-1:]


class TextPredictor(Predictor):
    """A language model, on this machine or behind a server."""

    wording: Wording

    @abstractmethod
    def check_prompt(self, x: Tensor, y: Tensor, queries: Tensor) -> None:
        """Refuse a prompt that it cannot read, before any work."""
