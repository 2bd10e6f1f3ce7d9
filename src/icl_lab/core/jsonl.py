"""JSON Lines: reading a user's prompts, and writing the answers."""

import io
import json
import math
from collections.abc import Iterator
from typing import Annotated, Any

import torch
from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, ValidationError

from icl_lab.config.settings import explain
from icl_lab.config.text import check_decoded, read_lines
from icl_lab.core.answers import Answers
from icl_lab.core.prompts import Inputs
from icl_lab.core.public_form import asking_every_token
from icl_lab.core.spaces import LARGEST, Space
from icl_lab.errors import InputError

MAX_LINE_LENGTH = 16 * 2**20  # characters

Number = Annotated[float, Field(ge=-LARGEST, le=LARGEST)]
# `(x > 0).tolist()` gives true and false.
Label = Annotated[Number, BeforeValidator(lambda y: int(y) if isinstance(y, bool) else y)]
FORM = "expected one JSON object on each line (JSON Lines)"


class GivenPrompt(BaseModel):
    """One line of a user's file of prompts, for labelled points."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    x: list[list[Number]]
    y: list[Label]
    queries: list[list[Number]]


def numbered_lines(file: io.BufferedIOBase) -> Iterator[tuple[int, str]]:
    """Yield the lines that are not blank, each with its number."""
    for number, line in enumerate(read_lines(file, MAX_LINE_LENGTH), 1):
        # Where files were joined, as by `cat`, each brings its own byte-order mark.
        if text := line.removeprefix("\N{BYTE ORDER MARK}").rstrip():
            yield number, text


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    keys: dict[str, object] = {}
    for key, value in pairs:
        if key.casefold() in keys and key.casefold() in ("tokens", *GivenPrompt.model_fields):
            raise InputError(f"the key {key!r} is repeated")
        keys[key.casefold()] = value
    return keys


def parse_line(text: str) -> dict[str, Any]:
    """Parse one line as a JSON object, with its keys in lower case."""
    try:
        keys = json.loads(text, object_pairs_hook=_object)
    except json.JSONDecodeError as error:
        check_decoded(text)
        place = f"at {text[error.pos :]!r:.30}" if text[error.pos :] else "where the line ends"
        raise InputError(f"{FORM}: {error.msg}, column {error.pos + 1}, {place}") from None
    except (ValueError, RecursionError) as error:
        raise InputError(str(error)) from None
    if not isinstance(keys, dict):
        raise InputError(f"{FORM}, not {keys!r:.60}")
    return keys


def read_prompt(keys: Any, dim: int | None) -> Inputs:
    """Check one line's keys, and return them as a batch of one in float64. Without a `dim`, the
    first point sets the width."""
    try:
        line = GivenPrompt.model_validate(keys)
    except ValidationError as error:
        raise InputError(explain(error)) from None
    taker = "the model takes" if dim else "this line needs"
    dim = dim or max(1, len([*line.x, *line.queries, []][0]))
    if len(line.x) != len(line.y):
        raise InputError(f"x has {len(line.x)} points and y has {len(line.y)} labels")
    for key, points in (("x", line.x), ("queries", line.queries)):
        for index, point in enumerate(points):
            if len(point) != dim:
                raise InputError(f"{key}.{index} has width {len(point)}, and {taker} {dim}")
    x, queries = (
        torch.tensor(points, dtype=torch.float64).reshape(1, len(points), dim)
        for points in (line.x, line.queries)
    )
    return x, torch.tensor([line.y], dtype=torch.float64), queries


class GivenTokens(BaseModel):
    """One line of a user's file of prompts, for a sequence of tokens."""

    model_config = ConfigDict(strict=True, allow_inf_nan=False)

    tokens: list[Number]


def read_tokens(keys: Any) -> Inputs:
    """Check a line of tokens, and return it as a batch of one in float64."""
    try:
        line = GivenTokens.model_validate(keys)
    except ValidationError as error:
        raise InputError(explain(error)) from None
    return asking_every_token(torch.tensor([line.tokens], dtype=torch.float64))


def answer_line(answers: Answers, space: Space) -> str:
    """Write the answers to a batch of one. Where a model gives no number, the answer is null."""
    predictions = _with_nulls(answers.predictions[0].tolist())
    if space.is_discrete:
        predictions = [int(n) if n is not None and n % 1 == 0 else n for n in predictions]
    line: dict[str, Any] = {"predictions": predictions}
    if (probabilities := answers.probabilities) is not None:
        line["probabilities"] = _with_nulls(probabilities[0].tolist())
    if answers.diagnostics:
        line["sampler"] = {key: values.item() for key, values in answers.diagnostics.items()}
    return json.dumps(line)


def _with_nulls(numbers: Any) -> Any:
    if isinstance(numbers, list):
        return list(map(_with_nulls, numbers))
    return numbers if math.isfinite(numbers) else None
