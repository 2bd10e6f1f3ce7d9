"""The places where progress is shown: a terminal, a notebook, a pipe, or nowhere."""

import html
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from rich import progress as rich_progress
from rich.console import Console

OVERALL = "all the work"
FIRST_LINE_SECONDS = 60


class Bar(NamedTuple):
    label: str
    share: float | None  # of the work that is done, if that is known
    note: str


class Display:
    """Shows nothing. Its subclasses show messages, and the progress of the work."""

    def say(self, message: str) -> None:
        """Show a line that stays."""

    def detail(self, message: str) -> None:
        """Show a line that a progress bar would make needless."""

    def draw(self, overall: Bar | None, jobs: Sequence[Bar]) -> None:
        """Show the progress of the running `jobs` and, if there are several, of all the work."""


class Pipe(Display):
    """Lines on standard error. Progress gets one ever more seldom, so that they stay few."""

    def __init__(self) -> None:
        self.began, self.next_line_seconds = time.monotonic(), FIRST_LINE_SECONDS

    def say(self, message: str) -> None:
        print(message, file=sys.stderr, flush=True)

    def detail(self, message: str) -> None:
        self.say(message)

    def draw(self, overall: Bar | None, jobs: Sequence[Bar]) -> None:
        if (seconds := time.monotonic() - self.began) > self.next_line_seconds:
            bar = overall or jobs[0]
            self.say(f"{bar.label}: {bar.note}")
            self.next_line_seconds = 2 * int(seconds)


class Terminal(Display):
    """A bar for all the work, and one for each running job. They vanish when the work ends."""

    def __init__(self, bars: rich_progress.Progress) -> None:
        self.bars, self.tasks = bars, dict[str, rich_progress.TaskID]()

    def say(self, message: str) -> None:
        self.bars.console.print(message)

    def draw(self, overall: Bar | None, jobs: Sequence[Bar]) -> None:
        shown = {bar.label: bar for bar in (overall, *jobs) if bar}
        for label in self.tasks.keys() - shown.keys():
            self.bars.remove_task(self.tasks.pop(label))
        for label, share, note in shown.values():
            if label not in self.tasks:
                total = None if share is None else 1
                self.tasks[label] = self.bars.add_task(label, total=total, note=note)
            self.bars.update(self.tasks[label], completed=share, note=note)


class Notebook(Display):
    """One bar, which is updated in place. It is plain HTML, and needs no widgets."""

    def __init__(self) -> None:
        from IPython.display import DisplayHandle

        self.handle, self.is_drawn = DisplayHandle(), False  # type: ignore[no-untyped-call]

    def say(self, message: str) -> None:
        print(message, flush=True)

    def draw(self, overall: Bar | None, jobs: Sequence[Bar]) -> None:
        label, share, note = overall or jobs[0]
        text = f"{label}: {note}"
        bar = f'<progress value="{share or 0:.3f}"></progress> {html.escape(text)}'
        show = self.handle.update if self.is_drawn else self.handle.display
        show({"text/html": bar, "text/plain": text}, raw=True)  # type: ignore[no-untyped-call]
        self.is_drawn = True


def in_notebook() -> bool:
    return Console().is_jupyter


def print_result(text: str) -> None:
    """Print on standard output, which may lack some characters when it is redirected on Windows."""
    encoding = sys.stdout.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), flush=True)


@contextmanager
def open_display(quiet: bool) -> Iterator[Display]:
    """Yield the display that suits this process."""
    console = Console(stderr=True, markup=False, highlight=False, emoji=False, soft_wrap=True)
    if quiet:
        yield Display()
    elif in_notebook():
        yield (notebook := Notebook())
        if notebook.is_drawn:  # which an error leaves where it stood
            notebook.draw(Bar(OVERALL, 1, "done"), [])
    elif not console.is_terminal:
        yield Pipe()
    else:
        columns = (
            rich_progress.TextColumn("{task.description}", markup=False),
            rich_progress.BarColumn(bar_width=15),
            rich_progress.TaskProgressColumn(),
            rich_progress.TextColumn("{task.fields[note]}"),
        )
        with rich_progress.Progress(*columns, console=console, transient=True) as bars:
            yield Terminal(bars)
