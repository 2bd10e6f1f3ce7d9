"""Exponential backoff that a pool of threads shares, so that all of them wait after a failure."""

import threading
import time
from collections.abc import Callable
from typing import TypeVar

from icl_lab.errors import warn

FIRST_WAIT = 0.5  # seconds. It doubles for as long as no request succeeds
FIRST_WAIT_IF_TOLD = 0.01  # where the server has said how long to wait
LONGEST_WAIT = 8.0  # unless the server asks for a longer one
SECONDS_PER_RETRY = 15  # under a rate limit. Five retries then outlast a limit by the minute
WAIT_TO_REPORT = 30.0

Result = TypeVar("Result")


class TransientError(Exception):
    """A request failed, and may succeed if it is sent again."""

    def __init__(self, cause: str, wait: float | None = None, is_rate_limit: bool = False) -> None:
        super().__init__(cause)
        self.wait, self.is_rate_limit = wait, is_rate_limit


class StoppedError(Exception):
    """The pool was stopped before this request was sent."""


class Backoff:
    """Paces the requests of several threads. After a failure every thread waits. Then one request
    goes at a time, and each success lets one more go. It gives up only when no request at all
    succeeds."""

    def __init__(self, concurrency: int, retries: int) -> None:
        self._concurrency, self._retries = concurrency, retries
        self._changed = threading.Condition()
        self._allowed, self._under_way, self._is_stopped = concurrency, 0, False
        self._resume_at = self._failing_since = 0.0
        self._pauses = self._pauses_in_a_row = 0

    def send(self, attempt: Callable[[], Result]) -> Result:
        """Call `attempt` in its turn, and again after each TransientError."""
        while True:
            pauses_before = self._take_turn()
            try:
                result = attempt()
                with self._changed:
                    self._pauses_in_a_row = 0
                    self._allowed = min(self._allowed + 1, self._concurrency)
                return result
            except TransientError as failure:
                self._pause(failure, pauses_before)
            finally:
                with self._changed:
                    self._under_way -= 1
                    self._changed.notify_all()

    def stop(self) -> None:
        with self._changed:
            self._is_stopped = True
            self._changed.notify_all()

    def _take_turn(self) -> int:
        """Wait until a request may go, and return the number of pauses so far."""
        with self._changed:
            while not self._is_stopped:
                left = self._resume_at - time.monotonic()
                if left <= 0 and self._under_way < self._allowed:
                    self._under_way += 1
                    return self._pauses
                self._changed.wait(left if left > 0 else None)
        raise StoppedError

    def _pause(self, failure: TransientError, pauses_before: int) -> None:
        """Hold back every thread, or raise `failure` if it is time to give up."""
        with self._changed:
            now, wait = time.monotonic(), failure.wait or 0
            if pauses_before == self._pauses:  # requests that were under way together fail as one
                if not self._pauses_in_a_row:
                    self._failing_since = now
                patience = SECONDS_PER_RETRY * self._retries * failure.is_rate_limit
                if self._pauses_in_a_row >= self._retries and now - self._failing_since >= patience:
                    self.stop()
                    raise failure
                first = FIRST_WAIT if failure.wait is None else FIRST_WAIT_IF_TOLD
                wait = max(wait, min(first * 2**self._pauses_in_a_row, LONGEST_WAIT))
                self._pauses += 1
                self._pauses_in_a_row += 1
                if wait >= WAIT_TO_REPORT:
                    warn(f"waiting {wait:.0f} seconds, as the server asks")
            self._allowed, self._resume_at = 1, max(self._resume_at, now + wait)
