"""`icl sample` and `icl predict`: streams of JSON Lines, in constant memory."""

import io
import json
from collections.abc import Callable, Iterator
from itertools import count, islice
from typing import Any

from icl_lab.core import jsonl
from icl_lab.core.prompts import Inputs
from icl_lab.errors import InputError, located
from icl_lab.models.wording import TextPredictor
from icl_lab.references.served import ServedModel, fetch_together, temporary_reply_cache
from icl_lab.runs.config import RunConfig
from icl_lab.runs.predictors import PromptRouter, Route

LINES_FETCHED = 256  # of a file, whose requests to a served model are sent together


def sample_lines(config: RunConfig, total: int) -> Iterator[str]:
    """Return a run's first `total` training prompts, as lines of JSON."""
    config.data.check()
    batches = map(config.batch_at, count(1))
    spaces = config.data.x_space, config.data.y_space
    lines = (line for batch in batches for line in batch.lines(*spaces))
    return map(json.dumps, islice(lines, total))


def _read(keys: dict[str, Any], router: PromptRouter) -> Inputs:
    if router.for_task and not router.takes_tokens and "tokens" in keys and "x" not in keys:
        raise InputError("a prompt of tokens needs its task's vocabulary: give --kind RUN.yaml")
    return jsonl.read_tokens(keys) if router.takes_tokens else jsonl.read_prompt(keys, router.dim)


def answer_lines(
    router: PromptRouter, file: io.BufferedIOBase, warn: Callable[[str], None]
) -> Iterator[str]:
    """Yield a line of answers for each line of prompts. A file is checked whole before any answer,
    and a pipe is answered line by line."""
    name = getattr(file, "name", "<stdin>")

    def prompts() -> Iterator[tuple[int, Route, Inputs]]:
        with located(name):
            for number, text in jsonl.numbered_lines(file):
                with located(f"line {number}"):
                    route, prompt = router.route(*_read(jsonl.parse_line(text), router))
                yield number, route, prompt

    if not file.seekable():
        yield from _answers(prompts(), 1, warn)
        return
    start = file.tell()
    if not sum(1 for _ in prompts()):
        warn(f"{name} holds no prompts")
    file.seek(start)
    served = [model for _, model in router.routes if isinstance(model, ServedModel)]
    requests = (
        request
        for _, (_, model), prompt in prompts()
        if isinstance(model, ServedModel)
        for request in model.requests(*prompt)
    )
    with temporary_reply_cache(served, requests):
        file.seek(start)
        yield from _answers(prompts(), LINES_FETCHED if served else 1, warn)


def _answers(
    lines: Iterator[tuple[int, Route, Inputs]], at_a_time: int, warn: Callable[[str], None]
) -> Iterator[str]:
    asked = unanswered = 0
    while some := list(islice(lines, at_a_time)):
        fetch_together((route.predictor, prompt) for _, route, prompt in some)
        for number, (task, predictor), prompt in some:
            answers = predictor.predict(*prompt)
            if answers.diagnostics.get("failed"):
                warn(f"line {number}: the sampler failed, so its answers are null")
            if isinstance(predictor, TextPredictor):
                asked += answers.predictions.numel()
                unanswered += int(answers.predictions.isnan().sum())
            yield jsonl.answer_line(answers, task.y_space)
    if unanswered:
        warn(f"{unanswered} of {asked} queries are null: the model's text was no answer")
