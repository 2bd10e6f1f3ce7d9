"""`icl sample` and `icl predict`: streams of JSON Lines, in constant memory."""

from collections.abc import Callable, Iterator
from itertools import count, islice
from typing import BinaryIO

from torch import Tensor

from icl_lab.data import jsonl
from icl_lab.errors import located
from icl_lab.runs.config import RunConfig
from icl_lab.runs.predictors import Opened


def sample_lines(config: RunConfig, total: int) -> Iterator[str]:
    batches = map(config.batch_at, count(1))
    lines = (line for batch in batches for line in jsonl.prompt_lines(batch, config.data))
    return islice(lines, total)


def answer_lines(opened: Opened, file: BinaryIO, warn: Callable[[str], None]) -> Iterator[str]:
    """A file is checked whole before any answer. A pipe is answered line by line."""

    def prompts() -> Iterator[tuple[int, str, tuple[Tensor, Tensor, Tensor]]]:
        for number, text in jsonl.numbered_lines(file):
            with located(f"{getattr(file, 'name', '<stdin>')}: line {number}"):
                kind, prompt = opened.checked(jsonl.parse_line(text))
            yield number, kind, prompt

    if file.seekable():
        start = file.tell()
        for _ in prompts():
            pass
        file.seek(start)
    for number, kind, prompt in prompts():
        answers = opened.by_kind[kind].predict(*prompt)
        if answers.diagnostics.get("failed"):
            warn(f"line {number}: the sampler failed, so this answer is not the Bayes answer")
        yield jsonl.answer_line(answers, kind)
