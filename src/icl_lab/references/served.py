"""A language model behind a server, as a predictor. Its answer is the text that it writes."""

import math
from collections.abc import Iterable
from pathlib import Path

import torch
from torch import Tensor

from icl_lab.core.prompts import Answers, Predictor
from icl_lab.core.task import Prompt
from icl_lab.errors import WorkError, warn
from icl_lab.models.wording import TextPredictor, Wording
from icl_lab.references.replies import Replies
from icl_lab.references.server import Reply, Request, Server

MAX_WRITTEN = 24  # tokens
LIKELIEST = 20  # tokens whose chances are asked for: the most that OpenAI's chat endpoint gives
LIKELIEST_OF_COMPLETIONS = 5
NEVER = -9999  # the log chance by which OpenAI marks a token that is not among them


class ServedModel(TextPredictor):
    def __init__(self, name: str, wording: Wording, cache: Path) -> None:
        self.name, self.wording = name, wording
        self.server = Server(wording.template.server)
        self.replies = Replies(cache / self.server.id)
        self._by_label = {label.casefold(): at for at, label in enumerate(wording.labels)}
        # Where one label starts another, as 1 does 12, a first token's chance is of neither.
        names = sorted(self._by_label)
        self._has_prefixes = any(map(str.startswith, names[1:], names))
        self._has_warned = False

    def check_prompt(self, x: Tensor, y: Tensor, queries: Tensor) -> None:
        self.wording.check_width(queries.shape[-1])

    def requests(self, x: Tensor, y: Tensor, queries: Tensor) -> list[Request]:
        """One for each query, context by context."""
        prompts = map(self.wording.prompts, x, y, queries)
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
        if not request.get("logprobs"):
            request.pop("top_logprobs", None)
        return {key: value for key, value in request.items() if value is not None}

    def unanswered(self, requests: Iterable[Request]) -> dict[Path, Request]:
        """Those with no reply on disk, each once."""
        return {self.replies.path(one): one for one in requests if not self.replies.get(one)}

    def fetch(self, requests: Iterable[Request]) -> None:
        if lacking := self.unanswered(requests):
            with self.replies.held():
                if lacking := self.unanswered(lacking.values()):  # another process had its turn
                    self.server.send(list(lacking.values()), self.replies.keep)

    def predict(self, x: Tensor, y: Tensor, queries: Tensor) -> Answers:
        self.fetch(requests := self.requests(x, y, queries))
        replies = [reply for reply in map(self.replies.get, requests) if reply]
        if len(replies) < len(requests):
            raise WorkError(f"answers in {self.replies.folder} were removed while in use")
        written = torch.tensor(list(map(self._answer, replies)), dtype=torch.float64)
        written = written.view(queries.shape[:2])
        if not self.wording.labels:
            return Answers(written)
        logs = written.new_tensor(list(map(self._log_chances, replies)))
        logs = logs.view(*written.shape, len(self.wording.labels))
        lacks_chances = logs.isnan().any(-1) & ~written.isnan()
        if lacks_chances.any() and not self._has_warned:
            self._has_warned = True
            warn(
                f"openai:{self.name} gave no chance for some label, so scores that need "
                "probabilities are undefined. Any accuracy is of the labels that it wrote"
            )
        logs[written.isnan()] = torch.nan
        return Answers(written, self.wording.logits(logs))

    def _answer(self, reply: Reply) -> float:
        text = reply.text.lstrip().replace("−", "-")
        # A number that was cut short may have gone on, and so may a label that starts another.
        if reply.is_cut_short and (self._has_prefixes or not self.wording.labels):
            return self.wording.read(text)
        answer = self.wording.read(text + "\n")
        if math.isnan(answer):  # as a sentence, with a full stop
            return self.wording.read(text.rstrip().removesuffix(".") + "\n")
        return answer

    def _log_chances(self, reply: Reply) -> list[float]:
        """Of each label, whatever its case and the spaces around it. NaN for one that is not
        among the likeliest tokens: its chance is unknown, and is not 0."""
        chances = [0.0] * len(self._by_label)
        for token, log in () if self._has_prefixes else reply.likeliest:
            if (at := self._by_label.get(token.strip().casefold())) is not None and log > NEVER:
                chances[at] += math.exp(min(log, 0))
        return (
            [math.log(chance) for chance in chances] if all(chances) else [math.nan] * len(chances)
        )


def fetch_together(asked: Iterable[tuple[Predictor, Prompt]]) -> None:
    """So that prompts of one query each are still sent several at a time."""
    requests: dict[ServedModel, list[Request]] = {}
    for predictor, prompt in asked:
        if isinstance(predictor, ServedModel):
            requests.setdefault(predictor, []).extend(predictor.requests(*prompt))
    for model, its_own in requests.items():
        model.fetch(its_own)
