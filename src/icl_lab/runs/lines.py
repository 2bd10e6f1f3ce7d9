"""`icl sample` and `icl predict`: streams of JSON Lines, in constant memory."""

from collections.abc import Iterator
from itertools import count, islice
from typing import BinaryIO

from torch import Tensor

from icl_lab.data import jsonl
from icl_lab.errors import located
from icl_lab.runs.config import RunConfig
from icl_lab.runs.run import locate


def sample_lines(config: RunConfig, total: int) -> Iterator[str]:
    batches = map(config.batch_at, count(1))
    lines = (line for batch in batches for line in jsonl.prompt_lines(batch, config.data))
    return islice(lines, total)


def answer_lines(name: str, file: BinaryIO) -> Iterator[str]:
    """A file is checked whole before any answer. A pipe is answered line by line."""
    run, step = locate(name)
    predictor = run.predictor(step)

    def prompts() -> Iterator[tuple[Tensor, Tensor, Tensor]]:
        for number, text in jsonl.numbered_lines(file):
            with located(f"{getattr(file, 'name', '<stdin>')}: line {number}"):
                prompt = jsonl.parse_prompt(text, run.config.data)
                predictor.network.check_prompt(*prompt)
            yield prompt

    if file.seekable():
        start = file.tell()
        for _ in prompts():
            pass
        file.seek(start)
    for prompt in prompts():
        yield jsonl.answer_line(predictor.predict(*prompt))
