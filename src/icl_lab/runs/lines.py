"""`icl sample` and `icl predict`: streams of JSON Lines, in constant memory."""

from collections.abc import Iterator
from itertools import count, islice
from typing import BinaryIO

from torch import Tensor

from icl_lab.data import jsonl
from icl_lab.errors import located
from icl_lab.models.predictor import ModelPredictor
from icl_lab.runs.config import RunConfig


def sample_lines(config: RunConfig, total: int) -> Iterator[str]:
    lines = (line for step in count(1) for line in jsonl.prompt_lines(config.batch_at(step)))
    return islice(lines, total)


def answer_lines(predictor: ModelPredictor, file: BinaryIO) -> Iterator[str]:
    """A file is checked whole before any answer. A pipe is answered line by line."""
    if file.seekable():
        start = file.tell()
        for _ in _prompts(predictor, file):
            pass
        file.seek(start)
    for prompt in _prompts(predictor, file):
        yield jsonl.answer_line(predictor.predict(*prompt))


def _prompts(predictor: ModelPredictor, file: BinaryIO) -> Iterator[tuple[Tensor, Tensor, Tensor]]:
    for number, text in jsonl.numbered_lines(file):
        with located(f"{getattr(file, 'name', '<stdin>')}: line {number}"):
            x, y, queries = jsonl.parse_prompt(text, predictor.network.dim)
            predictor.network.check_context(x.shape[1])
        yield x, y, queries
