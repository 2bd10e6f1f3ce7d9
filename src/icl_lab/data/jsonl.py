"""Prompts and answers as JSON Lines."""

import json
import math
from collections.abc import Iterator
from typing import Any, BinaryIO

import numpy as np
from torch import Tensor

from icl_lab.data.arithmetic import ArithmeticData
from icl_lab.data.checks import GivenPrompt
from icl_lab.data.functions import FunctionData
from icl_lab.data.notation import NOTATIONS
from icl_lab.data.points import PointData
from icl_lab.data.prompts import Answers, Prompts
from icl_lab.errors import InputError

MAX_LINE_BYTES = 16 * 2**20


def numbered_lines(file: BinaryIO) -> Iterator[tuple[int, bytes]]:
    """The lines that are not blank. One that is too long is cut just past the limit."""
    for number, line in enumerate(iter(lambda: file.readline(MAX_LINE_BYTES + 1), b""), 1):
        if line.removeprefix(b"\xef\xbb\xbf").strip():
            yield number, line


def _object(pairs: list[tuple[str, object]]) -> dict[str, object]:
    keys: dict[str, object] = {}
    for key, value in pairs:
        if key.casefold() in keys and key.casefold() in GivenPrompt.model_fields:
            raise InputError(f"the key {key!r} is repeated")
        keys[key.casefold()] = value
    return keys


def parse_line(text: bytes) -> dict[str, Any]:
    if len(text) > MAX_LINE_BYTES:
        raise InputError(f"longer than {MAX_LINE_BYTES // 2**20} MiB")
    try:
        return json.loads(text.decode("utf-8-sig"), object_pairs_hook=_object)
    except json.JSONDecodeError as error:
        raise InputError(f"expected one JSON object: {error.msg}, column {error.pos + 1}") from None
    except UnicodeDecodeError:
        raise InputError("not UTF-8 text") from None
    except (ValueError, RecursionError) as error:
        raise InputError(str(error)) from None


def _shortest(values: Tensor) -> list[object]:
    """fp32 numbers with no more digits than it takes to read them back exactly."""
    return list(np.asarray(values).astype(str).astype(float).tolist())


def prompt_lines(prompts: Prompts, data: PointData | ArithmeticData) -> Iterator[str]:
    if isinstance(data, ArithmeticData):
        return _arithmetic_lines(prompts, data.notation)
    return _point_lines(prompts, isinstance(data, FunctionData))


def _arithmetic_lines(prompts: Prompts, notation: str) -> Iterator[str]:
    """A line for each query, since the text of a prompt has one."""
    assert prompts.tasks is not None
    parts = prompts.x, prompts.y, prompts.queries, prompts.targets, prompts.tasks
    for x, y, queries, targets, task in zip(*(part.tolist() for part in parts), strict=True):
        for query, target in zip(queries, targets, strict=True):
            prompt = {"x": x, "y": y, "queries": [query], "targets": [target]}
            text = NOTATIONS[notation].prompt(x, y, query)
            yield json.dumps(prompt | {"task": task, "text": text})


def _point_lines(prompts: Prompts, has_classes: bool) -> Iterator[str]:
    labels = (lambda values: values.int().tolist()) if has_classes else _shortest
    for x, y, queries, targets in zip(
        prompts.x, prompts.y, prompts.queries, prompts.targets, strict=True
    ):
        context = {"x": _shortest(x), "y": labels(y)}
        yield json.dumps(context | {"queries": _shortest(queries), "targets": labels(targets)})


def answer_line(answers: Answers, kind: str) -> str:
    """The answers to a batch of one. Where a model gives no number, the answer is null."""
    numbers = [
        None if not math.isfinite(n) else int(n) if kind != "regression" and n % 1 == 0 else n
        for n in answers.predictions[0].tolist()
    ]
    line: dict[str, object] = {"predictions": numbers}
    if (probabilities := answers.probabilities) is not None:
        chances = probabilities[0].tolist()
        line["probabilities"] = [None if math.isnan(chance) else chance for chance in chances]
    if answers.diagnostics:
        line["sampler"] = {key: values.item() for key, values in answers.diagnostics.items()}
    return json.dumps(line)
