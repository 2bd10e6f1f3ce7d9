"""A server with OpenAI's protocol, through the official client. No key ever leaves this file."""

import json
import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from pydantic import BaseModel, ConfigDict, Field

from icl_lab.config.settings import digest
from icl_lab.errors import InputError, UnavailableError, WorkError
from icl_lab.models.template import ServerSettings

KEY, BASE_URL = "OPENAI_API_KEY", "OPENAI_BASE_URL"
DEFAULT_URL = "https://api.openai.com/v1"  # the client's own
LOGPROB_KEYS = ("logprobs", "top_logprobs")
HIDDEN = "[hidden]"
# A shorter key is a stand-in, such as "1" for a local server, and hiding it would garble the text.
SHORTEST_SECRET = 6

Request = dict[str, Any]


class Reply(BaseModel):
    """All that is kept of a server's reply."""

    model_config = ConfigDict(strict=True, ser_json_inf_nan="constants")

    text: str
    is_cut_short: bool
    # The likeliest tokens in the place of its first that is not blank, with their log chances.
    likeliest: list[tuple[str, float]] = Field(default_factory=list)


class Server:
    """Its address and key are the environment's, as the client's are."""

    def __init__(self, settings: ServerSettings) -> None:
        self.settings = settings
        self._key = os.environ.get(KEY, "").strip()
        self._url = os.environ.get(BASE_URL, DEFAULT_URL).strip()
        try:
            self._parts = parts = urlsplit(self._url)
            is_address = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
        except ValueError:
            is_address = False
        if not (is_address and self._url.isprintable()):
            raise InputError(f"{BASE_URL} must be an address such as http://localhost:8000/v1")
        self.host = self.hide(f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}")
        self._refuses_logprobs = False

    @property
    def id(self) -> str:
        """A hash of its address, which stays the same under another key or password."""
        place = f"{self._parts.path.rstrip('/')}?{self._parts.query}"
        return digest([self.host, _without(place, [self._key])])

    def hide(self, text: str) -> str:
        parts = self._parts
        in_url = [parts.username, parts.password, *(value for _, value in parse_qsl(parts.query))]
        return _without(text, [self._key, *(unquote(secret) for secret in in_url if secret)])

    def check(self) -> Any:
        """That requests can be sent, without sending one. Gives the client's module."""
        try:
            import openai
        except ImportError:
            raise UnavailableError("openai:MODEL needs icl-lab's openai extra") from None
        if not self._key and self._url == DEFAULT_URL:
            raise UnavailableError(f"openai:MODEL needs {KEY}, or {BASE_URL} for another server")
        if not (self._key.isascii() and self._key.isprintable()):
            raise InputError(f"{KEY} holds a character that no key has")
        return openai

    def send(self, requests: Sequence[Request], keep: Callable[[Request, Reply], None]) -> None:
        """Hand each reply to `keep` as it comes. After a failure no more are sent, and those that
        are under way are still kept."""
        openai, settings, stop = self.check(), self.settings, threading.Event()

        def fetch(request: Request) -> None:
            if stop.is_set():
                return
            try:
                keep(request, self._reply(self._body(client, request)))
            except BaseException:
                stop.set()
                raise

        options = {"max_retries": settings.retries, "timeout": settings.timeout}
        try:
            with (
                openai.OpenAI(api_key=self._key or "none", base_url=self._url, **options) as client,
                ThreadPoolExecutor(settings.concurrency) as pool,
            ):
                try:
                    list(pool.map(fetch, requests))
                finally:
                    stop.set()
            return
        except openai.OpenAIError as error:
            cause = self._cause(error)
        # Outside the handler, so that it does not carry the client's error, which may hold the key.
        raise self._failure(cause)

    def _body(self, client: Any, request: Request) -> str:
        from openai import APIStatusError

        def post(request: Request) -> str:
            """As text: the client's typed methods would let a malformed reply through."""
            path = "/chat/completions" if "messages" in request else "/completions"
            return client.post(path, body=request, cast_to=str)

        bare = {key: value for key, value in request.items() if key not in LOGPROB_KEYS}
        if bare != request and not self._refuses_logprobs:
            try:
                return post(request)
            except APIStatusError as error:
                if error.status_code not in (400, 422) and "logprob" not in error.message.lower():
                    raise
        body = post(bare)
        self._refuses_logprobs = True
        return body

    def _reply(self, body: str) -> Reply:
        try:
            choice = json.loads(body)["choices"][0]
            text = choice["message"].get("content") if "message" in choice else choice["text"]
            key = [self._key] * (not self._key.isdecimal())  # which could be an answer
            return Reply(
                text=_without(text or "", key),
                is_cut_short=choice.get("finish_reason") in ("length", "content_filter"),
                likeliest=[
                    (_without(token, key), float(log))
                    for token, log in _likeliest(choice.get("logprobs") or {}, text or "")
                    if log is not None
                ],
            )
        except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
            pass
        raise self._failure(f"gave a reply that is no completion: {self._excerpt(body)}")

    def _cause(self, error: Exception) -> str:
        from openai import APIStatusError, APITimeoutError

        if isinstance(error, APITimeoutError):
            return f"gave no reply within {self.settings.timeout:g} seconds"
        if not isinstance(error, APIStatusError):
            return "cannot be reached"
        if (status := error.status_code) == 401:  # whose text often has a part of the key
            return f"refused the key in {KEY} (401)" if self._key else f"wants a key in {KEY} (401)"
        cause = f"answered {status}: {self._excerpt(str(error.body or error.message))}"
        if self.settings.api == "chat" and status in (400, 404, 500):
            cause += " (if no request succeeds, try server.api: completions, for a base model)"
        return cause

    def _excerpt(self, text: str) -> str:
        words = " ".join(self.hide(text).split())[:300]
        return "".join(filter(str.isprintable, words))

    def _failure(self, cause: str) -> WorkError:
        return WorkError(f"the server at {self.host} {cause}. Its answers so far are kept")


def _likeliest(logprobs: Any, text: str) -> list[tuple[str, Any]]:
    if "content" in logprobs:  # as for chat. llama.cpp gives this form for completions too
        places = [
            (
                one["token"],
                [(top["token"], top["logprob"]) for top in one.get("top_logprobs") or ()],
            )
            for one in logprobs["content"] or ()
        ]
    else:
        tokens, tops = logprobs.get("tokens") or (), logprobs.get("top_logprobs") or ()
        places = [
            (token, list((top or {}).items())) for token, top in zip(tokens, tops, strict=False)
        ]
    first, top = next(((token, top) for token, top in places if token.strip()), ("", []))
    return top if text.lstrip().startswith(first.strip()) else []  # and not of hidden reasoning


def _without(text: str, secrets: Sequence[str]) -> str:
    for secret in secrets:
        if len(secret) >= SHORTEST_SECRET:
            for form in (secret, quote(secret, safe=""), json.dumps(secret)[1:-1]):
                text = text.replace(form, HIDDEN)
    return text
