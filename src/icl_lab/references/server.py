"""A server with OpenAI's protocol, through the official client. The API key never leaves this
file."""

import json
import os
import re
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any, NamedTuple
from urllib.parse import parse_qsl, quote, unquote, urlsplit

from icl_lab.config.settings import digest
from icl_lab.errors import InputError, UnavailableError, WorkError
from icl_lab.models.template import ServerSettings
from icl_lab.references import protocol
from icl_lab.references.backoff import Backoff, StoppedError, TransientError
from icl_lab.references.protocol import Reply, Request, prompt_of, with_prompt

KEY, BASE_URL = "OPENAI_API_KEY", "OPENAI_BASE_URL"
DEFAULT_URL = "https://api.openai.com/v1"  # the client's own
LOGPROB_KEYS = ("logprobs", "top_logprobs")
HIDDEN = "[hidden]"
# A shorter key is a stand-in, such as "1" for a local server, and hiding it would garble the text.
MIN_SECRET_LENGTH = 6
BAD_REQUEST = (400, 413, 422)
RATE_LIMITED = (429, 503, 529)  # the last two say that the server is overloaded
LONGEST_WAIT = 86_400  # seconds
SMALLEST_WINDOW = 256  # tokens. No server is expected to cut a prompt to fewer
MIN_COUNTED_TOKENS = 16  # tokens. A lower `usage.prompt_tokens` is a placeholder, or a cache's work


class RefusedError(Exception):
    """The server refuses a request as it stands."""

    def __init__(self, status: int, text: str) -> None:
        self.status, self.text = status, text


class PromptLength(NamedTuple):
    characters: int
    tokens: int  # as the server counts them

    def vouches_for(self, other: "PromptLength") -> bool:
        """Return whether `other` was read whole, given that this was. A server cuts a prompt to the
        size of its window or, as Ollama may, to half of that."""
        return (
            other.characters <= self.characters
            and other.tokens <= self.tokens
            and other.tokens * self.characters >= 0.75 * self.tokens * other.characters
        )


class Server:
    """The server that the environment names, in the variables that the official client reads."""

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
        self._refuses_logprobs = self._refuses_max_tokens = False
        self._checking_length = threading.Lock()
        self._read_whole = PromptLength(0, 0)  # the longest prompt that is known not to be cut

    @property
    def id(self) -> str:
        """A hash of the server's address, which stays the same under another key or password."""
        place = f"{self._parts.path.rstrip('/')}?{self._parts.query}"
        return digest([self.host, _without(place, [self._key])])

    def hide(self, text: str) -> str:
        """Replace the API key, and any credentials in the address, wherever `text` has them."""
        parts = self._parts
        in_url = [parts.username, parts.password, *(value for _, value in parse_qsl(parts.query))]
        return _without(text, [self._key, *(unquote(secret) for secret in in_url if secret)])

    def check(self) -> Any:
        """Check that requests can be sent, without sending one. Return the `openai` module."""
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
        """Hand each reply to `keep` as it comes. After a lasting failure no more are sent, and
        those that are under way are still kept."""
        openai, settings = self.check(), self.settings
        pacer = Backoff(settings.concurrency, settings.retries)

        def ask(request: Request) -> tuple[Reply, int]:
            return pacer.send(lambda: self._read(self._post_adapted(client, request), request))

        def fetch(request: Request) -> None:
            try:
                reply, prompt_tokens = ask(request)
                self._check_read_whole(request, prompt_tokens, ask)
                keep(request, reply)
            except StoppedError:
                pass
            except BaseException:
                pacer.stop()
                raise

        options = {"max_retries": 0, "timeout": settings.timeout}
        longest_first = sorted(requests, key=lambda request: -len(prompt_of(request)))
        try:
            with (
                openai.OpenAI(api_key=self._key or "none", base_url=self._url, **options) as client,
                ThreadPoolExecutor(settings.concurrency) as pool,
            ):
                try:
                    list(pool.map(fetch, longest_first))
                finally:
                    pacer.stop()
            return
        except TransientError as error:
            cause = str(error)
        except RefusedError as error:
            cause = self._cause(error)
        # Outside the handler, so that it does not carry the server's text, which may hold the key.
        raise self.failure(cause)

    def _check_read_whole(
        self, request: Request, prompt_tokens: int, ask: Callable[[Request], tuple[Reply, int]]
    ) -> None:
        """Raise WorkError if the server cut the prompt to fit its context window, as Ollama does
        without an error. Its tokenizer is unknown, but a server that has cut a prompt counts no
        more tokens in a longer one. So a prompt that may be cut is sent again, a little longer.
        """
        prompt = prompt_of(request)
        pieces = len(re.findall(r"\d+|\D+", prompt))  # which few tokenizers would join
        if prompt_tokens < MIN_COUNTED_TOKENS or pieces <= prompt_tokens < SMALLEST_WINDOW:
            return
        length = PromptLength(len(prompt), prompt_tokens)
        with self._checking_length:
            if self._read_whole.vouches_for(length):
                return
            start = re.findall(r"(?s).{16,200}?\n|.{1,32}", prompt)[0]  # whole lines, if it has any
            try:
                _, of_longer = ask(with_prompt(request, start + prompt))
            except RefusedError as error:
                if error.status not in BAD_REQUEST:
                    raise
                of_longer = 0  # a server that refuses a long prompt has cut nothing
            if MIN_COUNTED_TOKENS <= of_longer <= prompt_tokens:
                raise self.failure(
                    f"cuts prompts that are too long for it: it read {prompt_tokens} tokens of "
                    f"one with {len(prompt):,} characters, and no more of a longer one. Raise its "
                    "context length (for Ollama, OLLAMA_CONTEXT_LENGTH), or use fewer examples"
                )
            if of_longer > prompt_tokens:  # then the window holds at least that many
                length = PromptLength(len(start + prompt), of_longer - 1)
            self._read_whole = max(self._read_whole, length)

    def _post_adapted(self, client: Any, request: Request) -> str:
        """Send `request`, with `max_tokens` under its newer name and without log probabilities
        where the server wants that. What it wants is remembered."""
        bare = {key: value for key, value in request.items() if key not in LOGPROB_KEYS}
        sent = dict(bare if self._refuses_logprobs else request)
        if self._refuses_max_tokens and "max_tokens" in sent:
            sent["max_completion_tokens"] = sent.pop("max_tokens")
        try:
            return self._post(client, sent)
        except RefusedError as error:
            is_bad, text = error.status in BAD_REQUEST, error.text.lower()
            if is_bad and "messages" in sent and "max_tokens" in sent and _names_max_tokens(text):
                self._refuses_max_tokens = True
                return self._post_adapted(client, request)
            if not (sent.keys() & LOGPROB_KEYS and (is_bad or "logprob" in text)):
                raise
        body = self._post_adapted(client, bare)
        self._refuses_logprobs = True
        return body

    def _post(self, client: Any, request: Request) -> str:
        """Send one request, and return the reply as text: the client's typed methods would let a
        malformed one through."""
        from openai import APIStatusError, APITimeoutError, OpenAIError

        path = "/chat/completions" if "messages" in request else "/completions"
        try:
            return client.post(path, body=request, cast_to=str)
        except APITimeoutError:
            raise TransientError(
                f"gave no reply within {self.settings.timeout:g} seconds"
            ) from None
        except APIStatusError as error:
            status, text = error.status_code, str(error.body or error.message)
            wait = _seconds_to_wait(error.response.headers)
        except OpenAIError:
            raise TransientError("cannot be reached") from None
        refusal = RefusedError(status, text)
        is_passing = status in (408, 409, *RATE_LIMITED) or status >= 500
        if not is_passing or "insufficient_quota" in text or "logprob" in text.lower():
            raise refusal
        raise TransientError(self._cause(refusal), wait, status in RATE_LIMITED)

    def _read(self, body: str, request: Request) -> tuple[Reply, int]:
        """Parse a reply. Return it with the number of tokens that the server read, or 0 if that is
        unknown."""
        with suppress(ValueError, LookupError, TypeError, AttributeError, RecursionError):
            whole = json.loads(body)
            if error := whole.get("error") or whole["choices"][0].get("error"):
                is_rate_limit = isinstance(error, dict) and error.get("code") in RATE_LIMITED
                raise TransientError(f"failed: {self._excerpt(str(error))}", None, is_rate_limit)
            choice = whole["choices"][0]
            finish = (choice.get("finish_reason") or "").lower()
            if finish not in protocol.ENDED + protocol.CUT_SHORT:
                raise TransientError(
                    f"broke off a reply, with finish_reason {self._excerpt(finish)}"
                )
            usage, limit = whole.get("usage") or {}, protocol.token_limit(request)
            is_at_limit = bool(limit and (usage.get("completion_tokens") or 0) >= limit)
            key = [self._key] * (not self._key.isdecimal())  # which could be an answer
            reply = Reply(
                text=_without(protocol.text_of(choice), key),
                is_cut_short=finish in protocol.CUT_SHORT if finish else is_at_limit,
                likeliest=[
                    (_without(token, key), float(log))
                    for token, log in protocol.likeliest_tokens(choice)
                    if log is not None
                ],
            )
            return reply, int(usage.get("prompt_tokens") or 0)
        raise self.failure(f"gave a reply that is no completion: {self._excerpt(body)}")

    def _cause(self, error: RefusedError) -> str:
        """Describe a refusal for the user, with advice where its cause is a common one."""
        if error.status == 401:  # whose text often has a part of the key
            return f"refused the key in {KEY} (401)" if self._key else f"wants a key in {KEY} (401)"
        cause, text = f"answered {error.status}: {self._excerpt(error.text)}", error.text.lower()
        if error.status in BAD_REQUEST and "temperature" in text:
            return f"{cause} (a template's server.request can leave it out, as temperature: null)"
        may_lack_chat = error.status == 500 or re.search(r"chat[ _](template|model)", text)
        if self.settings.api == "chat" and may_lack_chat:
            return f"{cause} (for a base model, a template needs server.api: completions)"
        return cause

    def _excerpt(self, text: str) -> str:
        words = " ".join(self.hide(text).split())[:300]
        return "".join(filter(str.isprintable, words))

    def failure(self, cause: str) -> WorkError:
        return WorkError(f"the server at {self.host} {cause}. Its answers so far are kept")


def _names_max_tokens(refusal: str) -> bool:
    """Return whether a server refuses the key `max_tokens` itself, and not its value."""
    is_unknown = re.search(r"unsupported|not supported|unknown|unrecognized|not permitted", refusal)
    return "max_completion_tokens" in refusal or bool(is_unknown and "max_tokens" in refusal)


def _seconds_to_wait(headers: Any) -> float | None:
    """Read Retry-After, which holds seconds or a date, or OpenAI's own header of milliseconds."""
    readings: list[Callable[[], float]] = [
        lambda: float(headers["retry-after-ms"]) / 1000,
        lambda: float(headers["retry-after"]),
        lambda: parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time(),
    ]
    for reading in readings:
        with suppress(KeyError, ValueError):
            if (seconds := reading()) >= 0:
                return min(seconds, LONGEST_WAIT)
    return None


def _without(text: str, secrets: Sequence[str]) -> str:
    for secret in secrets:
        if len(secret) >= MIN_SECRET_LENGTH:
            for form in (secret, quote(secret, safe=""), json.dumps(secret)[1:-1]):
                text = text.replace(form, HIDDEN)
    return text
