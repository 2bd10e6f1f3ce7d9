"""The requests and replies of OpenAI's protocol, in the forms that different servers give them."""

import re
from itertools import accumulate
from typing import Any

from pydantic import BaseModel, ConfigDict, Field

LIMIT_KEYS = ("max_completion_tokens", "max_tokens")  # the newer name first
ENDED = ("", "stop", "eos", "eos_token", "end_turn", "stop_sequence")  # as `finish_reason`
CUT_SHORT = ("length", "max_tokens", "model_length")
# Some chat templates open the block themselves, so a reply may hold only its end.
THINKING = re.compile(r"(?is).*?[<\[]/(?:think|thinking|thought|reasoning)[>\]]")
START_OF_THINKING = re.compile(r"(?i)\s*[<\[](?:think|thinking|thought|reasoning)[>\]]")

Request = dict[str, Any]


class Reply(BaseModel):
    """The part of a server's reply that is stored."""

    model_config = ConfigDict(strict=True, ser_json_inf_nan="constants")

    text: str
    is_cut_short: bool
    # The likeliest tokens in the place of the answer's first, with their log probabilities.
    likeliest: list[tuple[str, float]] = Field(default_factory=list)


def prompt_of(request: Request) -> str:
    return request["messages"][-1]["content"] if "messages" in request else request["prompt"]


def with_prompt(request: Request, prompt: str) -> Request:
    if "messages" not in request:
        return request | {"prompt": prompt}
    *earlier, last = request["messages"]
    return request | {"messages": [*earlier, last | {"content": prompt}]}


def token_limit(request: Request) -> int | None:
    return next(filter(None, map(request.get, LIMIT_KEYS)), None)


def after_thinking(text: str) -> str:
    """Return what follows a model's block of reasoning, which is nothing while that block is
    open."""
    if block := THINKING.match(text):
        return text[block.end() :]
    return "" if START_OF_THINKING.match(text) else text


def text_of(choice: Any) -> str:
    return (choice["message"].get("content") if "message" in choice else choice["text"]) or ""


def likeliest_tokens(choice: Any) -> list[tuple[str, Any]]:
    """Return the likeliest tokens where the answer starts, or none if that place is not known."""
    places, answer = _places(choice.get("logprobs") or {}), after_thinking(text_of(choice)).strip()
    written = "".join(token for token, _ in places)
    said = after_thinking(written).lstrip()
    message = choice.get("message") or {}
    has_hidden_reasoning = message.get("reasoning") or message.get("reasoning_content")
    if has_hidden_reasoning and not THINKING.match(written) and said.strip() != answer:
        return []
    ends = accumulate(len(token) for token, _ in places)
    for (token, top), end in zip(places, ends, strict=True):
        if end > len(written) - len(said):
            return top if answer.startswith(token.strip()) else []
    return []


def _places(logprobs: Any) -> list[tuple[str, list[tuple[str, Any]]]]:
    """Return each token that was written, with the likeliest tokens in its place."""
    if "content" in logprobs:  # as for chat. llama.cpp gives this form for completions too
        return [
            (
                place["token"],
                [(top["token"], top["logprob"]) for top in place.get("top_logprobs") or ()],
            )
            for place in logprobs["content"] or ()
        ]
    tokens, tops = logprobs.get("tokens") or (), logprobs.get("top_logprobs") or ()
    return [(token, list((top or {}).items())) for token, top in zip(tokens, tops, strict=False)]
