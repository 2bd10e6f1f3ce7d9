"""Progress on standard error: bars on a terminal, and an occasional line in a log."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskID, TaskProgressColumn, TextColumn

LOG_SECONDS = 60
OVERALL = "all the work"
# A rate is believed once it has been seen over this share of the work, or for this long.
TRUSTED_SHARE, TRUSTED_SECONDS = 0.05, 600


def duration(seconds: float) -> str:
    for unit, length in (("days", 86400), ("h", 3600), ("min", 60)):
        if seconds >= 2 * length:
            return f"{seconds / length:.1f} {unit}"
    return f"{seconds:.0f} s"


class Bars:
    def __init__(self, progress: Progress) -> None:
        self.progress = progress
        self.tasks: dict[str, TaskID] = {}
        self.first_shares: dict[str, float] = {}
        self.first_moved: dict[str, tuple[float, float]] = {}  # when, and how far along
        self.logged = time.monotonic()

    def running(self, progress: Mapping[str, float | None], overall: float) -> None:
        for label, share in {OVERALL: overall, **progress}.items():
            if label not in self.tasks:
                total = None if share is None else 1
                self.tasks[label] = self.progress.add_task(label, total=total, left="")
            if share is not None:
                left = self._time_left(label, share)
                self.progress.update(self.tasks[label], completed=share, left=left)
        if not self.progress.console.is_terminal and time.monotonic() - self.logged > LOG_SECONDS:
            self.say(f"{overall:.0%} done, {self._time_left(OVERALL, overall)}")
            self.logged = time.monotonic()

    def say(self, message: str) -> None:
        self.progress.console.print(message)

    def _time_left(self, label: str, share: float) -> str:
        """Timed from its first movement, since starting a process takes longer than many steps."""
        if share <= self.first_shares.setdefault(label, share):
            return "starting"
        now = time.monotonic()
        since, earlier_share = self.first_moved.setdefault(label, (now, share))
        seconds, gain = now - since, share - earlier_share
        if gain <= 0 or (gain < TRUSTED_SHARE and seconds < TRUSTED_SECONDS):
            return "too early to estimate"
        return f"about {duration(seconds * (1 - share) / gain)} left"

    def ended(self, label: str, error: str) -> None:
        if label in self.tasks:
            self.progress.remove_task(self.tasks.pop(label))
        self.say(f"FAILED {label}: {error}" if error else f"done: {label}")


@contextmanager
def bars(quiet: bool) -> Iterator[Bars]:
    console = Console(
        stderr=True, quiet=quiet, markup=False, highlight=False, emoji=False, soft_wrap=True
    )
    columns = (
        TextColumn("{task.description}", markup=False),
        BarColumn(),
        TaskProgressColumn(),
        TextColumn("{task.fields[left]}"),
    )
    is_hidden = quiet or not console.is_terminal
    with Progress(*columns, console=console, transient=True, disable=is_hidden) as progress:
        yield Bars(progress)
