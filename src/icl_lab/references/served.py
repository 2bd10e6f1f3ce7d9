"""A language model behind a server, as a predictor. Its answer is the text that it writes."""

import hashlib
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import torch
from torch import Tensor

from icl_lab.core.answers import Answers
from icl_lab.core.prompts import Inputs, Predictor
from icl_lab.errors import WorkError, warn
from icl_lab.models.wording import TextPredictor, Wording
from icl_lab.references.protocol import Reply, Request, after_thinking, token_limit
from icl_lab.references.reply_cache import ReplyCache, request_id, users_cache
from icl_lab.references.server import Server

MAX_WRITTEN = 24  # tokens, unless a template's `server.request` says otherwise
# Tokens whose probabilities are asked for: the most that each of OpenAI's endpoints gives.
LIKELIEST, LIKELIEST_OF_COMPLETIONS = 20, 5
NEVER = -9999  # the log probability by which OpenAI marks a token that is not among them
# A first line in bold, as code, or as mathematics.
MARKUP = re.compile(r"(?:\*\*|`|\$+|\\boxed\{)+([^*`${}\n]+)[*`$}]+(?=\.?\s*$|\.?\n)")


class ServedModel(TextPredictor):
    """A language model behind a server. A study keeps the replies in its folder `answers`. Outside
    a study they are kept only until their command has finished, since another model may have the
    same name by the next."""

    def __init__(self, name: str, wording: Wording, answers: Path | None = None) -> None:
        self.name, self.wording = name, wording
        self.server = Server(wording.template.server)
        self.replies = ReplyCache((answers or users_cache()) / self.server.id)
        self.is_in_study = answers is not None
        self._has_replied = self._gives_probabilities = False  # to this object
        self._by_label = {label.casefold(): at for at, label in enumerate(wording.labels)}
        # Where one label starts another, as 1 does 12, a first token's probability is of neither.
        names = sorted(self._by_label)
        self._has_prefixes = any(map(str.startswith, names[1:], names))
        self._has_warned = False

    def check(self) -> None:
        self.server.check()

    def check_prompt(self, *inputs: Tensor) -> None:
        self.wording.check(*inputs)

    def requests(self, *inputs: Tensor) -> list[Request]:
        """Return a request for each query, context by context."""
        prompts = map(self.wording.prompts, *inputs)
        return [self._request(prompt) for of_context in prompts for prompt in of_context]

    def _request(self, prompt: str) -> Request:
        settings = self.server.settings
        request: Request = {"model": self.name, "temperature": 0, "max_tokens": MAX_WRITTEN}
        if settings.api == "chat":
            system = [{"role": "system", "content": settings.system}] if settings.system else []
            request["messages"] = [*system, {"role": "user", "content": prompt}]
            logprobs: Request = {"logprobs": True, "top_logprobs": LIKELIEST}
        else:
            request["prompt"] = prompt
            logprobs = {"logprobs": LIKELIEST_OF_COMPLETIONS}
        request |= (logprobs if self.wording.labels else {}) | settings.request
        if request.get("max_completion_tokens") and "max_tokens" not in settings.request:
            del request["max_tokens"]
        if not request.get("logprobs"):
            request.pop("top_logprobs", None)
        return {key: value for key, value in request.items() if value is not None}

    def unanswered(self, requests: Iterable[Request]) -> dict[Path, Request]:
        """Return the requests that have no complete reply on disk, each once."""
        return {
            self.replies.path(request): request for request in requests if not self._stored(request)
        }

    def _stored(self, request: Request) -> Reply | None:
        """Return the reply on disk, unless it was cut short before an answer that this wording can
        read."""
        reply = self.replies.get(request)
        return reply if reply and not self._lacks_its_end(reply) else None

    def fetch(self, requests: Sequence[Request]) -> list[Reply]:
        """Return the reply to each request, after sending those that have none on disk."""
        with self.replies.locked():
            self._send(list(self.unanswered(requests).values()))
            # A server may give probabilities at one time and not at another. If it has not been
            # heard from yet, one request shows whether it gives them now.
            if not self._has_replied:
                self._send(self._lacking_probabilities(requests)[:1])
            if self._gives_probabilities:
                self._send(self._lacking_probabilities(requests))
            replies = [reply for reply in map(self._stored, requests) if reply]
        if len(replies) < len(requests):
            raise WorkError(f"answers in {self.replies.folder} were removed while in use")
        return replies

    def _lacking_probabilities(self, requests: Sequence[Request]) -> list[Request]:
        """Return the requests that ask for probabilities, and whose stored answers have none."""
        asking = {request_id(request): request for request in requests if request.get("logprobs")}
        stored = ((request, self.replies.get(request)) for request in asking.values())
        return [
            request
            for request, reply in stored
            if reply and not reply.likeliest and not math.isnan(self._answer(reply))
        ]

    def _send(self, requests: Sequence[Request]) -> None:
        if requests:
            self.server.send(requests, self._keep)

    def _keep(self, request: Request, reply: Reply) -> None:
        if self._lacks_its_end(reply):
            limit = token_limit(request)
            key = "max_completion_tokens" if "max_completion_tokens" in request else "max_tokens"
            raise self.server.failure(
                f"cut a reply short at {f'{limit} tokens' if limit else 'its own limit'}, before "
                f"{self.name} had answered. Raise that limit in a template, as in "
                f"server: {{request: {{{key}: {max(4000, 4 * (limit or 0))}}}}}"
            )
        self.replies.keep(request, reply)
        self._has_replied = True
        self._gives_probabilities |= bool(reply.likeliest)

    def _lacks_its_end(self, reply: Reply) -> bool:
        """Return whether the limit on tokens may have kept the model from answering."""
        if not (reply.is_cut_short and math.isnan(self._answer(reply))):
            return False
        # A base model never stops by itself. A chat model may have been reasoning, without a tag.
        if self.server.settings.api == "chat":
            return True
        text = after_thinking(reply.text)
        return self.wording.is_unfinished(text.lstrip() or text)

    def predict(self, *inputs: Tensor) -> Answers:
        self.check_prompt(*inputs)
        requests = self.requests(*inputs)
        with temporary_reply_cache([self], requests):
            replies = self.fetch(requests)
        written = torch.tensor(list(map(self._answer, replies)), dtype=torch.float64)
        written = written.view(inputs[-1].shape[:2])
        if not self.wording.labels:
            return Answers(written)
        logs = written.new_tensor(list(map(self._log_probabilities, replies)))
        logs = logs.view(*written.shape, len(self.wording.labels))
        lacks_probabilities = logs.isnan().any(-1) & ~written.isnan()
        if lacks_probabilities.any() and not self._has_warned:
            self._has_warned = True
            warn(
                f"openai:{self.name} gave no probability for some label, so scores that need "
                "probabilities are undefined. Any accuracy is of the labels that it wrote"
            )
        logs[written.isnan()] = torch.nan
        return Answers(written, self.wording.logits(logs))

    def _answer(self, reply: Reply) -> float:
        """Read the label or number in a reply, or return NaN if it has none."""
        text = after_thinking(reply.text).lstrip()
        if marked := MARKUP.match(text):
            text = marked[1] + text[marked.end() :]
        if reply.is_cut_short and "\n" not in text and self._may_go_on(text):
            return math.nan
        if reply.is_cut_short and not self.wording.labels:
            return self.wording.read(text)
        answer = self.wording.read(text + "\n")
        if math.isnan(answer):  # as a sentence, with a full stop
            return self.wording.read(text.rstrip().removesuffix(".") + "\n")
        return answer

    def _may_go_on(self, text: str) -> bool:
        """Return whether a reply that was cut short might have become another answer. A whole label
        that starts no other counts, so that a limit of one token is enough for it."""
        is_label = text.casefold() in self._by_label and not self._has_prefixes
        return not is_label and self.wording.is_unfinished(text)

    def _log_probabilities(self, reply: Reply) -> list[float]:
        """Return the log probability of each label, whatever its case and the spaces around it. All
        are NaN if one is not among the likeliest tokens: its probability is unknown, and is not
        0."""
        probabilities = [0.0] * len(self._by_label)
        starts_with_label = not MARKUP.match(after_thinking(reply.text).lstrip())
        for token, log in reply.likeliest if starts_with_label and not self._has_prefixes else ():
            if (at := self._by_label.get(token.strip().casefold())) is not None and log > NEVER:
                probabilities[at] += math.exp(min(log, 0))
        return (
            [math.log(probability) for probability in probabilities]
            if all(probabilities)
            else [math.nan] * len(probabilities)
        )


@contextmanager
def temporary_reply_cache(
    models: Sequence[ServedModel], requests: Iterable[Request]
) -> Iterator[None]:
    """Keep the replies to `requests` in a folder of their own, which is deleted if the block ends
    without an error. The same command finds it again after a failure, and no other does. Within a
    study or another command, this does nothing."""
    models = [model for model in models if not (model.is_in_study or model.replies.command)]
    if not models:
        yield
        return
    command = hashlib.sha256()
    for request in requests:
        command.update(request_id(request).encode())
    for model in models:
        model.replies = replace(model.replies, command=command.hexdigest()[:32])
    try:
        yield
        for model in models:
            model.replies.discard()
    finally:
        for model in models:
            model.replies = replace(model.replies, command="")


def fetch_together(asked: Iterable[tuple[Predictor, Inputs]]) -> None:
    """Fetch the replies to several prompts ahead of time, so that prompts of one query each are
    still sent concurrently."""
    requests: dict[ServedModel, list[Request]] = {}
    for predictor, prompt in asked:
        if isinstance(predictor, ServedModel):
            requests.setdefault(predictor, []).extend(predictor.requests(*prompt))
    for model, of_model in requests.items():
        if model.replies.command:  # or nothing would keep the replies until they are asked for
            model.fetch(of_model)
